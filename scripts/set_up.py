"""Make .venv, or bring it up to date. A torch that the user brings is never replaced.

With the argument "kit" it installs only what the kit needs, and otherwise the tools for developing it too.
"""

import hashlib
import importlib.util
import json
import os
import re
import site
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV, STAMP = ROOT / ".venv", ROOT / ".venv" / "resizelab-set-up.json"
PYTHON = str(VENV / "bin" / "python")
OLDEST_TORCH = (2, 11)
BORROWED = "your_torch.pth"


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
    user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
    folders = list(dict.fromkeys([*user, *site.getsitepackages(), str(Path(spec.origin).parents[1])]))
    lines = [f"import site; site.addsitedir({folder!r})" for folder in folders]
    # Widgets' extensions and nbconvert's templates lie outside site-packages. Those of .venv come first.
    shared = [parent / "share" / "jupyter" for folder in folders for parent in Path(folder).parents[1:3]]
    data = [str(VENV / "share" / "jupyter"), *(str(folder) for folder in shared if folder.is_dir())]
    merged = f"dict.fromkeys([*filter(None, os.environ.get('JUPYTER_PATH', '').split(os.pathsep)), *{data!r}])"
    lines.append(f"import os; os.environ['JUPYTER_PATH'] = os.pathsep.join({merged})")
    (own / BORROWED).write_text("\n".join(lines) + "\n")


def is_borrowing() -> bool:
    return any(VENV.glob(f"lib/*/site-packages/{BORROWED}"))


def requirements(project: dict, has_torch: bool, has_cv2: bool, dev: bool = False) -> list[str]:
    """Pip would refuse a torch such as 2.11.0a0, and would write one OpenCV package over another.

    A torch of the user's own comes with the Triton that it needs.
    """
    present = tuple(name for name, has in {"torch": has_torch, "triton": has_torch, "opencv": has_cv2}.items() if has)
    wanted = [*project["dependencies"], "ipywidgets>=8"]  # version 7 is for front ends older than JupyterLab 4
    if dev:
        wanted += project["optional-dependencies"]["dev"]
    return [requirement for requirement in wanted if not requirement.startswith(present)]


def pip(*arguments: str) -> None:
    # Most modules are never imported, so each is compiled on first use, unless Python would not keep the result.
    lazily = [] if os.environ.get("PYTHONDONTWRITEBYTECODE") else ["--no-compile"]
    if subprocess.run([PYTHON, "-m", "pip", "install", *lazily, *arguments], cwd=ROOT).returncode:
        sys.exit("Set-up failed in pip. Mend the cause above, and run it again.")


def main(dev: bool) -> None:
    import tomllib

    files = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt", __file__))
    wanted = hashlib.sha256(files + bytes(ROOT)).hexdigest()
    stamp = json.loads(STAMP.read_text()) if STAMP.exists() else {}
    if stamp.get("python", sys.prefix) != sys.prefix and Path(sys.prefix) != VENV:
        print(f"Using .venv, which was made from {stamp['python']}. Delete it to start again from {sys.prefix}.")
    if stamp.get("files" if dev else "kit") == wanted:
        return
    if not (VENV / "bin" / "pip").exists():
        subprocess.run([sys.executable, "-m", "venv", str(VENV)], check=True)
        if (version := version_of("torch", sys.executable)) and is_supported(version):
            borrow_packages()
        elif version:
            print(f"Your torch {version} is too old, so .venv gets one of its own. Yours is left as it is.")
    elif is_borrowing() and stamp.get("python") == sys.prefix:
        borrow_packages()
    version = version_of("torch", PYTHON)
    pinned = re.search(r"^torch==(\S+)", (ROOT / "constraints.txt").read_text(), re.M)
    assert pinned
    ours = not is_borrowing() and version.partition("+")[0] in ("", pinned[1], stamp.get("pinned"))
    if not (ours or is_supported(version)):
        sys.exit(f"The torch in .venv ({version or 'it does not import'}) must be 2.11 or newer. Delete .venv.")
    if not ours:
        print(f"Using your own torch {version}.")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = requirements(project, has_torch=not ours, has_cv2=bool(version_of("cv2", PYTHON)), dev=dev)
    pip(*(["--constraint", "constraints.txt"] if ours else []), *needed)
    pip("--no-deps", "--editable", ".")
    if is_borrowing():  # the other environment's kernel may name its own Python, which lacks resizelab
        subprocess.run([PYTHON, "-m", "ipykernel", "install", "--sys-prefix"], check=True)
    done = {"kit": wanted, "pinned": ours and pinned[1]} | ({"files": wanted} if dev else {})
    STAMP.write_text(json.dumps({"python": sys.prefix} | stamp | done))


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("resizelab needs Python 3.11 or newer. Name one: make lab PYTHON=python3.12")
    main(dev="kit" not in sys.argv[1:])
