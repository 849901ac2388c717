"""The command line: compare, identify, render, lab and clear-cache."""

import argparse
import ast
import io
import json
import math
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._result import Result


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="resizelab", description="These resize results differ; which is right, and why?"
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, words: str, epilog: str = "") -> Any:
        sub = commands.add_parser(name, help=words, description=words, epilog=epilog, allow_abbrev=False)
        sub.set_defaults(run=run)
        return sub.add_argument

    exits = "Exits 0 with no defect, 1 on a defect or a runner's error, crash or timeout, and 2 on bad input."
    add = command("compare", _compare, "Grade every runner on one image, and print the verdicts.", exits)
    flag: dict[str, Any] = {"action": argparse.BooleanOptionalAction}
    add("image", metavar="IMAGE", help="an image, .npy or .pt file")
    add("--mode", default="nearest", help="as in F.interpolate (default: nearest)")
    add("--size", metavar="HxW", help="height×width (height first), as in 225x224, or one number for every axis")
    add("--scale-factor", "--scale", metavar="S", help="one scale, or one for each axis as in 1.5x2 (height first)")
    add("--align-corners", **flag)
    add("--recompute-scale-factor", **flag)
    add("--antialias", **flag, default=False)
    add("--grad-mode", choices=["grad", "no_grad", "inference"], default="grad")
    add("--requires-grad", action="store_true", help="judge the gradients too; needs a float dtype")
    add("--dtype", choices=["uint8", "float16", "bfloat16", "float32", "float64"], help="default: as the file has it")
    add("--memory-format", choices=["contiguous", "channels_last"], help="default: as the file has it")
    add("--device", default="cpu")
    add("--backend", default="inductor", metavar="B", help="of torch.compile (default: inductor)")
    add("--dynamic", action="store_true", help="compile for dynamic shapes")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="an Inductor option; may be repeated")
    add("--runners", metavar="A,B", help="from eager, compiled, decomposed, opencv and pillow (default: all)")
    add("--timeout", type=float, default=300, metavar="SECONDS", help="for each runner (default: 300)")
    add("--max-megapixels", type=float, metavar="N", help="the limit on input and output (default: 50)")
    add("--html", type=Path, metavar="F", help="also write a self-contained page")
    add("--save", type=Path, metavar="F", help="also write a data file, for resizelab.load")
    add("--json", action="store_true", help="print JSON in place of the table")

    exits = "Exits 0 if a resize is found, 1 if none is, and 2 on bad input."
    add = command("identify", _identify, "Say which resize made an output, and print torch code for it.", exits)
    add("input", metavar="INPUT", help="an image, .npy or .pt file")
    add("output", metavar="OUTPUT", help="the same, with its channels first or last")
    add("--atol", type=float, help="how far off the output's values may be, as in a dump with few digits")
    add("--max-megapixels", type=float, metavar="N", help="the limit on input and output (default: 50)")
    add("--html", type=Path, metavar="F", help="also write a self-contained page")
    add("--json", action="store_true", help="print JSON in place of the text")

    add = command("render", _render, "Run notebooks, and write each as a self-contained HTML page.")
    add("notebooks", nargs="+", type=Path, metavar="NOTEBOOK")
    add("-o", "--output-dir", type=Path, metavar="DIR", help="default: beside each notebook")
    add("--index", action="store_true", help="also write an index.html of the pages")

    add = command(
        "lab", _lab, "Copy the notebooks to a folder and open JupyterLab.", "Options after -- go to JupyterLab."
    )
    add("folder", nargs="?", type=Path, default=Path("resizelab-notebooks"), help="its files are never overwritten")
    add("--copy-only", action="store_true", help="do not start JupyterLab")

    command("clear-cache", _clear_cache, "Delete the compiled code that is kept between sessions.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale that lacks a symbol must not cost the verdicts
    argv = list(sys.argv[1:] if argv is None else argv)
    split = argv.index("--") if argv[:1] == ["lab"] and "--" in argv else len(argv)
    arguments = _parser().parse_args(argv[:split])
    arguments.rest = argv[split + 1 :]
    try:
        return arguments.run(arguments)
    except (ValueError, OSError) as error:
        _complain(str(error))
        return 2
    except KeyboardInterrupt:
        return 130


def _complain(words: str) -> None:
    print(f"resizelab: {_printable(words)}", file=sys.stderr)


def _printable(text: str) -> str:
    """A file's name must not be able to drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def _option(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--option takes KEY=VALUE, not {text!r}.")
    try:
        return key, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return key, value


def _check_targets(inputs: list[Path], *targets: Path | None) -> None:
    """Before the wait, and not after."""
    from ._sharing.files import checked_target

    for target in filter(None, targets):
        inputs = [*inputs, checked_target(target, inputs)]


def _raise_limits(megapixels: float | None) -> None:
    from ._case.limits import Limits, limits

    if megapixels is not None:
        if not megapixels > 0:
            raise ValueError("--max-megapixels must be above zero.")
        usual = Limits()
        growth, limits.megapixels = max(1, megapixels / usual.megapixels), megapixels
        limits.elements, limits.axis = usual.elements * growth, usual.axis * growth


def _compare(arguments: argparse.Namespace) -> int:
    import torch

    from ._api import compare
    from ._case.case import Case, sides
    from ._case.images import find_path, load_image
    from ._case.tensors import converted, exact_copy, with_layout
    from ._case.typed import parse_scale, parse_size

    _check_targets([find_path(arguments.image)], arguments.html, arguments.save)
    _raise_limits(arguments.max_megapixels)
    size = None if arguments.size is None else parse_size(arguments.size)
    scale = None if arguments.scale_factor is None else parse_scale(arguments.scale_factor)
    x = load_image(arguments.image)
    x = converted(x, getattr(torch, arguments.dtype)) if arguments.dtype else x
    x = with_layout(x, arguments.memory_format) if arguments.memory_format else x
    try:
        x = x if arguments.device == "cpu" else exact_copy(x, device=arguments.device)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"The device {arguments.device!r} cannot be used: {error}") from None
    shared = ("mode", "align_corners", "recompute_scale_factor", "antialias", "grad_mode", "requires_grad")
    case = Case(
        x,
        size=size,
        scale_factor=scale,
        **{name: getattr(arguments, name) for name in shared},
    )
    result = compare(
        case,
        runners=arguments.runners and [name.strip() for name in arguments.runners.split(",")],
        backend=arguments.backend,
        dynamic=arguments.dynamic,
        timeout=arguments.timeout,
        options=dict(map(_option, arguments.option)),
    )
    findings = [result.finding(name, of=of) for of in sides(case) for name in result if name != "reference"]
    print(_as_json(result, findings) if arguments.json else _printable(_as_table(result, findings)))
    if arguments.html:
        result.to_html(arguments.html)
    if arguments.save:
        result.save(arguments.save)
    broke = any(result[name].status in ("error", "crashed", "timeout") for name in result)
    return int(broke or any(finding.blamed for finding in findings))


def _as_json(result: "Result", findings: list[Any]) -> str:
    rows = []
    for finding in findings:
        run = result[finding.a]
        row = {"runner": run.name, "status": run.status, "ran": run.ran, "message": run.message, "seconds": run.seconds}
        row |= {key: value for key, value in asdict(finding).items() if key not in ("a", "b")}
        rows.append(_finite(row))
    return json.dumps({"case": repr(result.case), "environment": result.environment, "findings": rows}, indent=1)


def _as_table(result: "Result", findings: list[Any]) -> str:
    import textwrap

    from ._judge.wording import number

    rows = [["runner", "of", "status", "ran", "verdict", "max_abs", "beyond rounding", "causes"]]
    for f in findings:
        numbers = ["-", "-"] if math.isnan(f.max_abs) else [number(f.max_abs), f"{f.beyond:,}"]
        rows.append([f.a, f.of, result[f.a].status, result[f.a].ran or "-", f.verdict, *numbers, ", ".join(f.causes)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    notable = [f for f in findings if f.verdict not in ("identical", "rounding")]
    notes = [textwrap.fill(finding.explanation, 100) for finding in notable]
    return "\n\n".join([f"{result.case!r}, against the float64 reference", table, *notes])


def _identify(arguments: argparse.Namespace) -> int:
    from ._api import identify
    from ._case.images import find_path

    _check_targets([find_path(arguments.input), find_path(arguments.output)], arguments.html)
    _raise_limits(arguments.max_megapixels)
    match = identify(arguments.input, arguments.output, atol=arguments.atol)
    if arguments.json:
        fields = ("found", "description", "max_abs", "others", "keywords", "calls")
        print(json.dumps(_finite({name: getattr(match, name) for name in fields}), indent=1))
    else:
        print(match, *([match.calls["torch"]] if match.found else []), sep="\n\n")
    if arguments.html:
        match.to_html(arguments.html)
    return 0 if match.found else 1


def _finite(row: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN or infinity."""
    return {key: None if isinstance(v, float) and not math.isfinite(v) else v for key, v in row.items()}


def _render(arguments: argparse.Namespace) -> int:
    import copy

    from nbclient.exceptions import CellExecutionError, DeadKernelError

    from ._sharing import notebooks
    from ._sharing.files import replacing
    from ._views.live.unattended import execute
    from ._views.still.render import index_page, to_page

    sources, folder = [path.expanduser() for path in arguments.notebooks], arguments.output_dir
    targets = [(folder or path.parent) / f"{path.stem}.html" for path in sources]
    index = [(folder or sources[0].parent) / "index.html"] if arguments.index else []
    if len(set(targets + index)) < len(targets + index):
        raise ValueError("Two of these pages would have the same name.")
    for path in sources:  # refuse a bad file before running any
        notebooks.read(path)
    if folder:
        folder.mkdir(parents=True, exist_ok=True)
    _check_targets(sources, *targets, *index)
    pages = []
    for source, target in zip(sources, targets, strict=True):
        try:
            notebook = execute(source, _complain)
        except (CellExecutionError, DeadKernelError) as error:
            print(f"resizelab: '{source}' failed.\n{error}", file=sys.stderr)
            continue
        with replacing(target) as file:
            file.write(to_page(copy.deepcopy(notebook), source, sources).encode(errors="replace"))
        pages.append((os.path.relpath(target, (index or [target])[0].parent), notebook, source))
        print(_printable(str(target)), flush=True)
    for target in index:
        with replacing(target) as file:
            file.write(index_page(pages).encode(errors="replace"))
    return int(len(pages) < len(sources))


def _lab(arguments: argparse.Namespace) -> int:
    from ._sharing.notebooks import hand_out

    folder = arguments.folder.expanduser()
    count, name = hand_out(folder), _printable(str(folder))
    print(f"Copied {count} notebooks to {name}; any already there were left alone.", flush=True)
    if arguments.copy_only:
        return 0
    os.chdir(folder)
    url = "--LabApp.default_url=/lab/tree/00_explorer.ipynb"
    in_container = ["--allow-root"] if os.name == "posix" and os.geteuid() == 0 else []  # still behind a token
    os.execv(sys.executable, [sys.executable, "-m", "jupyterlab", url, *in_container, *arguments.rest])


def _clear_cache(arguments: argparse.Namespace) -> int:
    from ._workers.cache import clear

    clear()
    return 0
