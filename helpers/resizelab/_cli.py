"""The command line: compare, verify, identify, render, lab and clear-cache. Each command imports only what it needs."""

import ast
import io
import json
import math
import sys
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import resizelab as rl

# The flags of verify that go to `rl.verify` as they are.
_AS_THEY_ARE = (
    "antialias",
    "axes",
    "device",
    "requires_grad",
    "against",
    "backend",
    "large",
    "timeout",
    "memory_format",
)


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="resizelab", description="These resize results differ; which is right, and why?")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: Any, words: str, epilog: str = "") -> Any:
        sub = commands.add_parser(name, help=words, description=words, epilog=epilog, allow_abbrev=False)
        sub.set_defaults(run=run)
        add = sub.add_argument
        if run in (_compare, _identify):
            add("--max-megapixels", type=float, metavar="N", help="the limit on input and output (default: 50)")
            add("--html", type=Path, metavar="F", help="also write a self-contained page")
            add("--json", action="store_true", help="print JSON in place of the text")
        if run in (_compare, _verify):
            add("--antialias", action=BooleanOptionalAction, default=False)
            add("--device", default="cpu")
            add("--timeout", type=float, default=300, metavar="SECONDS", help="for each run (default: 300)")
        return add

    exits = "Exits 0 if no run fails, 1 on a defect, error, crash or other failure, and 2 on bad input."
    add = command("compare", _compare, "Grade every runner on one image, and print the verdicts.", exits)
    add("image", metavar="IMAGE", help="an image, .npy or .pt file")
    add("--mode", default="nearest", help="as in F.interpolate (default: nearest)")
    add("--size", metavar="HxW", help="height×width (height first), as in 225x224, or one number for every axis")
    add("--scale-factor", "--scale", metavar="S", help="one scale, or one for each axis as in 1.5x2 (height first)")
    add("--align-corners", action=BooleanOptionalAction)
    add("--recompute-scale-factor", action=BooleanOptionalAction)
    add("--grad-mode", choices=["grad", "no_grad", "inference"], default="grad")
    add("--requires-grad", action="store_true", help="judge the gradients too; needs a float dtype")
    add("--dtype", choices=["uint8", "float16", "bfloat16", "float32", "float64"], help="default: as the file has it")
    add("--memory-format", choices=["contiguous", "channels_last"], help="default: as the file has it")
    add("--backend", default="inductor", metavar="B", help="of torch.compile (default: inductor)")
    add("--dynamic", action="store_true", help="compile for dynamic shapes")
    add("--option", action="append", default=[], metavar="KEY=VALUE", help="an Inductor option; may be repeated")
    add("--runners", metavar="A,B", help="from eager, compiled, decomposed, opencv and pillow (default: all)")
    add("--save", type=Path, metavar="F", help="also write a data file, for resizelab.load")

    exits = "Exits 0 if it passes, 1 on a failure, and 2 on bad input."
    add = command("verify", _verify, "Try a decomposition or a kernel on generated cases.", exits)
    add("function", metavar="FILE.py:FUNCTION")
    add("--mode", required=True, help="as in F.interpolate, or several as in bilinear,bicubic")
    add("--axes", type=int, metavar="N", help="spatial axes (default: 2, unless the mode says otherwise)")
    add("--dtype", metavar="A,B", help="default: every dtype that eager has for the mode")
    add("--requires-grad", action=BooleanOptionalAction, default=True, help="judge the gradients too (the default)")
    add("--against", choices=["reference", "eager"], default="reference")
    add("--backend", metavar="B", help="also compile it, in the place of torch's decomposition")
    add("--no-large", dest="large", action="store_false", help="leave out the few large cases")
    add("--no-memory-format", dest="memory_format", action="store_false", help="against eager, accept any format")
    add("--markdown", action="store_true", help="print the evidence for a pull request, with timings")

    exits = "Exits 0 if a resize is found, 1 if none is, and 2 on bad input."
    add = command("identify", _identify, "Say which resize made an output, and print torch code for it.", exits)
    add("input", metavar="INPUT", help="an image, .npy or .pt file")
    add("output", metavar="OUTPUT", help="the same, with its channels first or last")
    add("--atol", type=float, help="how far off the output's values may be, as in a dump with few digits")

    add = command("render", _render, "Run notebooks, and write each as a self-contained HTML page.")
    add("notebooks", nargs="+", type=Path, metavar="NOTEBOOK")
    add("-o", "--output-dir", type=Path, metavar="DIR", help="default: beside each notebook")
    add("--index", action="store_true", help="also write an index.html of the pages")
    add("--menus", action="store_true", help="make an explorer's image, mode and backend menus work offline")

    add = command(
        "lab", _lab, "Copy the notebooks to a folder and open JupyterLab.", "Options after -- go to JupyterLab."
    )
    add("folder", nargs="?", type=Path, default=Path("resizelab-notebooks"), help="its files are never overwritten")
    add("--copy-only", action="store_true", help="do not start JupyterLab")

    command("clear-cache", lambda _: rl.clear_cache(), "Delete the compiled code that is kept between sessions.")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a locale that lacks a symbol must not cost the verdicts
    argv = list(sys.argv[1:] if argv is None else argv)
    split = argv.index("--") if argv[:1] == ["lab"] and "--" in argv else len(argv)
    arguments = _parser().parse_args(argv[:split])
    arguments.rest = argv[split + 1 :]
    try:
        return arguments.run(arguments) or 0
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


def _raise_limits(megapixels: float | None) -> None:
    """The limits on elements and on an axis grow in proportion."""
    if megapixels is None:
        return
    if not megapixels > 0:
        raise ValueError("--max-megapixels must be above zero.")
    limits = rl.limits
    growth = max(1, megapixels / limits.megapixels)
    limits.megapixels = megapixels
    limits.elements *= growth
    limits.axis *= growth


def _print_json(data: Any) -> None:
    """JSON has no NaN or infinity, so those become null."""
    finite = json.loads(json.dumps(data), parse_constant=lambda _: None)
    print(json.dumps(finite, indent=1))


def _compare(arguments: Namespace) -> int:
    from ._case.case import OPTIONS, sides
    from ._case.images import find_path
    from ._case.preparing import prepared
    from ._case.typed import parse_scale, parse_size
    from ._instruments.sharing.files import check_targets

    check_targets([find_path(arguments.image)], arguments.html, arguments.save)
    _raise_limits(arguments.max_megapixels)
    options = {name: getattr(arguments, name) for name in OPTIONS}
    for name, parse in ("size", parse_size), ("scale_factor", parse_scale):
        if options[name] is not None:
            options[name] = parse(options[name])
    x, _ = prepared(rl.load_image(arguments.image), arguments.dtype, arguments.memory_format, arguments.device)
    case = rl.Case(x, **options)
    result = rl.compare(
        case,
        runners=arguments.runners and [name.strip() for name in arguments.runners.split(",")],
        backend=arguments.backend,
        dynamic=arguments.dynamic,
        timeout=arguments.timeout,
        options=dict(map(_option, arguments.option)),
    )
    comparison = result._comparison
    graded = [(comparison[name], result.finding(name, of=of)) for of in sides(case) for name in comparison.graded]
    if arguments.json:
        _print_json({"case": repr(case), "environment": result.environment, "findings": [_row(*g) for g in graded]})
    else:
        print(f"{case!r}, against the float64 reference\n\n{_printable(_as_table(graded))}")
    if arguments.html:
        result.to_html(arguments.html)
    if arguments.save:
        result.save(arguments.save)
    return 1 if any(comparison.outcome(name).failed for name in comparison.graded) else 0


def _row(run: "rl.Run", finding: "rl.Finding") -> dict[str, Any]:
    row = dict(runner=run.name, status=run.status, ran=run.ran, message=run.message, seconds=run.seconds)
    row |= asdict(finding)
    del row["a"], row["b"]
    return row


def _as_table(graded: "list[tuple[rl.Run, rl.Finding]]") -> str:
    """A row for each finding, and then the explanation of each that is more than rounding."""
    from ._judge.wording import number, wrapped

    rows = [["runner", "of", "status", "ran", "verdict", "max_abs", "beyond rounding", "causes"]]
    notes = ""
    for run, f in graded:
        numbers = ["-", "-"] if math.isnan(f.max_abs) else [number(f.max_abs), f"{f.beyond:,}"]
        rows.append([f.a, f.of, run.status, run.ran or "-", f.verdict, *numbers, ", ".join(f.causes)])
        if f.verdict not in ("identical", "rounding"):
            notes += "\n\n" + wrapped(f.explanation)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows) + notes


def _verify(arguments: Namespace) -> int:
    from ._instruments.verify.importing import imported

    report = rl.verify(
        imported(arguments.function),
        mode=arguments.mode.split(","),
        dtype=arguments.dtype and arguments.dtype.split(","),
        progress=sys.stderr.isatty(),
        **{name: getattr(arguments, name) for name in _AS_THEY_ARE},
    )
    print(_printable(report.markdown() if arguments.markdown else repr(report)))
    return 0 if report.passed else 1


def _identify(arguments: Namespace) -> int:
    from ._case.images import find_path
    from ._instruments.sharing.files import check_targets

    check_targets([find_path(arguments.input), find_path(arguments.output)], arguments.html)
    _raise_limits(arguments.max_megapixels)
    match = rl.identify(arguments.input, arguments.output, atol=arguments.atol)
    if arguments.json:
        fields = ("found", "description", "max_abs", "others", "keywords", "calls")
        _print_json({name: getattr(match, name) for name in fields})
    else:
        print(f"{match}\n\n{match.calls['torch']}" if match.found else match)
    if arguments.html:
        match.to_html(arguments.html)
    return 0 if match.found else 1


def _render(arguments: Namespace) -> int:
    from ._instruments.sharing.site import render

    code = 0
    for written in render(arguments.notebooks, arguments.output_dir, arguments.index, arguments.menus, _complain):
        if written:
            print(_printable(str(written)), flush=True)
        else:
            code = 1
    return code


def _lab(arguments: Namespace) -> None:
    from ._instruments.sharing.lab import serve
    from ._instruments.sharing.warming import warming

    folder = arguments.folder.expanduser()
    with nullcontext() if arguments.copy_only else warming():
        from ._instruments.sharing.notebooks import hand_out  # slow to import, so the warm-up starts first

        count = hand_out(folder)
        print(_printable(f"Copied {count} notebooks to {folder}; any already there were left alone."), flush=True)
        if not arguments.copy_only:
            serve(folder, arguments.rest)
