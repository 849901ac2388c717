"""A decomposition's text for the workbench: highlighted, and set against torch's."""

import difflib
from collections.abc import Callable
from typing import NamedTuple

import torch
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String

from ..._case.case import Case
from ..._case.definition import axes_of

_KINDS = {
    Comment: "comment",
    Keyword: "keyword",
    Operator.Word: "keyword",
    String: "string",
    Number: "number",
    Name.Function: "function",
    Name.Decorator: "function",
}


class Breakage(NamedTuple):
    label: str
    edits: dict[str, str]
    shows: Callable[[Case], bool] = lambda case: True  # whether it would change this case's output


def _enlarges(case: Case) -> bool:
    return any(axis.step < 1 for axis in axes_of(case)) and not case.align_corners


_CENTRES, _CORNERS = "return scale * (dst_index + 0.5) - 0.5", "return scale * dst_index"
_INDICES = "((output_indices + offset) * scale).to(torch.int64)"
_BREAKAGES = [
    Breakage("Drop the half-pixel offset", {_CENTRES: "return dst_index * scale"}, lambda c: not c.align_corners),
    Breakage(
        "Round the coordinate to float16",
        {_CENTRES: "return (scale * (dst_index + 0.5) - 0.5).half().to(dst_index.dtype)"},
        lambda case: not case.align_corners,
    ),
    Breakage(
        "Round the coordinate to float16",
        {_CORNERS: "return (scale * dst_index).half().to(dst_index.dtype)"},
        lambda case: bool(case.align_corners),
    ),
    Breakage("Drop the clamps at the first pixel", {".clamp(min=0.0)": "", ".clamp(0.0, 1.0).to(": ".to("}, _enlarges),
    Breakage("Wrap around at the last pixel", {"(x + 1).clamp(max=inp_size - 1)": "(x + 1) % inp_size"}, _enlarges),
    Breakage(
        "Wrap around at the sides",
        {"torch.clamp(xs, 0, in_w - 1)": "xs % in_w"},
        lambda case: axes_of(case)[-1].step < 3,
    ),
    Breakage("Use Pillow's cubic coefficient", {"A = -0.75": "A = -0.5"}),
    Breakage("Truncate the result", {"result.round()": "result.floor()"}, lambda c: c.input.dtype == torch.uint8),
    Breakage("Swap nearest and nearest-exact", {"0.5 if exact else 0.0": "0.0 if exact else 0.5"}),
    Breakage(
        "Round the index to the nearest",
        {_INDICES: "((output_indices + offset) * scale).round().clamp(max=isize - 1).long()"},
    ),
    Breakage("Divide by the height alone", {"return ret / (length_h * length_w)": "return ret / length_h"}),
]


def breakages(case: Case, source: str) -> list[tuple[dict[str, str], str]]:
    """Those that can be made in this text: the replacements, and their label."""
    fitting = (b for b in _BREAKAGES if b.shows(case) and all(source.count(old) == 1 for old in b.edits))
    return [(breakage.edits, breakage.label) for breakage in fitting]


def highlighted(source: str) -> list[list[tuple[str, str]]]:
    """For each line, its pieces of text with their kinds."""
    lines: list[list[tuple[str, str]]] = [[]]
    for _, token, piece in PythonLexer().get_tokens_unprocessed(source):
        kind = next((name for family, name in _KINDS.items() if token in family), "")
        for k, part in enumerate(piece.split("\n")):
            if k:
                lines.append([])
            if lines[-1] and lines[-1][-1][0] == kind:
                part = lines[-1].pop()[1] + part
            lines[-1].append((kind, part))
    return lines


def diff(torchs: str, source: str) -> str:
    lines = difflib.unified_diff(torchs.split("\n"), source.split("\n"), "torch's", "yours", n=2, lineterm="")
    return "\n".join(lines)


def edited_lines(torchs: str, source: str) -> list[int]:
    changes = difflib.SequenceMatcher(None, torchs.split("\n"), source.split("\n"), autojunk=False).get_opcodes()
    return [line + 1 for kind, _, _, start, stop in changes if kind != "equal" for line in range(start, stop)]
