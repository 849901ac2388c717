"""A decomposition's text for the workbench: highlighted, set against torch's, and broken on purpose."""

import difflib

import pygments
import torch
from pygments.formatters.html import HtmlFormatter
from pygments.lexers.python import PythonLexer

from ..._case.case import Case
from ..._case.definition import axes_of

_CENTRES = "return scale * (dst_index + 0.5) - 0.5"
_CORNERS = "return scale * dst_index"
_INDICES = "((output_indices + offset) * scale).to(torch.int64)"
# From a fault's label to the replacements that make it.
_BREAKAGES = {
    "Drop the half-pixel offset": {_CENTRES: "return dst_index * scale"},
    "Round the coordinate to float16": {
        _CENTRES: "return (scale * (dst_index + 0.5) - 0.5).half().to(dst_index.dtype)",
        _CORNERS: "return (scale * dst_index).half().to(dst_index.dtype)",
    },
    "Drop the clamps at the first pixel": {".clamp(min=0.0)": "", ".clamp(0.0, 1.0).to(": ".to("},
    "Wrap around at the last pixel": {"(x + 1).clamp(max=inp_size - 1)": "(x + 1) % inp_size"},
    "Wrap around at the sides": {"torch.clamp(xs, 0, in_w - 1)": "xs % in_w"},
    "Use Pillow's cubic coefficient": {"A = -0.75": "A = -0.5"},
    "Truncate the result": {"result.round()": "result.floor()"},
    "Swap nearest and nearest-exact": {"0.5 if exact else 0.0": "0.0 if exact else 0.5"},
    "Round the index to the nearest": {
        _INDICES: "((output_indices + offset) * scale).round().clamp(max=isize - 1).long()"
    },
    "Divide by the height alone": {"return ret / (length_h * length_w)": "return ret / length_h"},
}


def breakages(case: Case, source: str) -> dict[str, dict[str, str]]:
    """Those that can be made in this text, and that would change this case's output."""
    steps = [axis.step for axis in axes_of(case)]
    stays_inside = case.align_corners or min(steps) >= 1  # no output lies beyond the outer pixels' centres
    is_harmless = {
        "Drop the half-pixel offset": case.align_corners,
        "Drop the clamps at the first pixel": stays_inside,
        "Wrap around at the last pixel": stays_inside,
        "Wrap around at the sides": steps[-1] >= 3,
        "Truncate the result": case.input.dtype != torch.uint8,
    }
    return {
        label: edits
        for label, edits in _BREAKAGES.items()
        if not is_harmless.get(label) and all(source.count(old) == 1 for old in edits)
    }


def highlighted(source: str) -> list[str]:
    """Each line as HTML."""
    return pygments.highlight(source, PythonLexer(stripnl=False), HtmlFormatter(nowrap=True)).split("\n")


def diff(torchs: str, source: str) -> str:
    lines = difflib.unified_diff(torchs.split("\n"), source.split("\n"), "torch's", "yours", n=2, lineterm="")
    return "\n".join(lines)


def edited_lines(torchs: str, source: str) -> list[int]:
    changes = difflib.SequenceMatcher(None, torchs.split("\n"), source.split("\n"), autojunk=False).get_opcodes()
    return [line + 1 for kind, _, _, start, stop in changes if kind != "equal" for line in range(start, stop)]
