"""Make .venv, or bring it up to date. A torch that the user brings is never replaced."""

import hashlib
import importlib.util
import json
import re
import site
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, STAMP = ROOT / ".venv", ROOT / ".venv" / "resizelab-set-up.json"
PYTHON = str(VENV / "bin" / "python")
OLDEST_TORCH = (2, 11)


def version_of(module: str, python: str) -> str:
    """As an interpreter imports it, or nothing."""
    command = [python, "-c", f"import {module}; print({module}.__version__)"]
    return subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.strip()


def is_supported(version: str) -> bool:
    return tuple(map(int, re.findall(r"\d+", version)[:2])) >= OLDEST_TORCH


def borrow_packages() -> None:
    """Let .venv import from this interpreter's environment, editable installs included."""
    command = [PYTHON, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"]
    own = Path(subprocess.check_output(command, text=True).strip())
    spec = importlib.util.find_spec("torch")
    assert spec and spec.origin
    folders = [*site.getsitepackages(), str(Path(spec.origin).parents[1])]
    lines = (f"import site; site.addsitedir({folder!r})\n" for folder in dict.fromkeys(folders))
    (own / "your_torch.pth").write_text("".join(lines))


def requirements(project: dict, has_torch: bool, has_cv2: bool) -> list[str]:
    """Pip would refuse a torch such as 2.11.0a0, and would write one OpenCV package over another."""
    present = tuple(name for name, has in {"torch": has_torch, "opencv": has_cv2}.items() if has)
    return [r for r in project["dependencies"] + project["optional-dependencies"]["dev"] if not r.startswith(present)]


def pip(*arguments: str) -> None:
    if subprocess.run([PYTHON, "-m", "pip", "install", *arguments], cwd=ROOT).returncode:
        sys.exit("Set-up failed in pip. Mend the cause above, and run it again.")


def main() -> None:
    import tomllib

    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    wanted = hashlib.sha256(files + bytes(ROOT)).hexdigest()
    stamp = json.loads(STAMP.read_text()) if STAMP.exists() else {}
    if stamp.get("python", sys.prefix) != sys.prefix and Path(sys.prefix) != VENV:
        print(f"Using .venv, which was made from {stamp['python']}. Delete it to start again from {sys.prefix}.")
    if stamp.get("files") == wanted:
        return
    if not (VENV / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", str(VENV)], check=True)
        if (version := version_of("torch", sys.executable)) and is_supported(version):
            borrow_packages()
        elif version:
            print(f"Your torch {version} is too old, so .venv gets one of its own. Yours is left as it is.")
    version = version_of("torch", PYTHON)
    pinned = re.search(r"^torch==(\S+)", (ROOT / "constraints.txt").read_text(), re.M)
    assert pinned
    borrowed = any(VENV.glob("lib/*/site-packages/your_torch.pth"))
    ours = not borrowed and version.partition("+")[0] in ("", pinned[1], stamp.get("pinned"))
    if not (ours or is_supported(version)):
        sys.exit(f"The torch in .venv ({version or 'it does not import'}) must be 2.11 or newer. Delete .venv.")
    if not ours:
        print(f"Using your own torch {version}.")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = requirements(project, has_torch=not ours, has_cv2=bool(version_of("cv2", PYTHON)))
    pip(*(["--constraint", "constraints.txt"] if ours else []), *needed)
    pip("--no-deps", "--editable", ".")
    STAMP.write_text(json.dumps({"python": sys.prefix} | stamp | {"files": wanted, "pinned": ours and pinned[1]}))


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("resizelab needs Python 3.11 or newer. Name one: make setup PYTHON=python3.12")
    main()
