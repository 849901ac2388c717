"""What the workbench shows of one run of a decomposition, as plain data."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ..._case.tensors import dtype_name, shape_text, to_numpy
from ..._judge.comparison import Comparison
from ..._judge.wording import counted, number
from ..._probes.steps.changes import Row
from ..._probes.steps.feeding import Feeding
from ..._probes.steps.steps import Steps
from ..._runners.decomposition import FILE
from . import cards, heat, pixels
from .scene import describe
from .selection import Selection, is_colour, shape_of

NAME = "decomposed"
_CELLS = 128  # a side of the result and its heatmap
_SMALL_CELLS = 50
_LEAST_SHARE = 0.0005


def selection_at(result: Comparison, at: tuple[int, ...]) -> Selection:
    shape = shape_of(result, "output")
    channel = -1 if is_colour(shape) else at[1]
    return Selection(batch=at[0], channel=channel, depth=at[2] if len(shape) == 5 else 0, only=(NAME,))


def verdict(result: Comparison, pending: Mapping[str, str], at: tuple[int, ...] | None) -> dict[str, Any]:
    """The result, its heatmap and its verdict. `at` defaults to the worst element."""
    scene, run = describe(result, Selection(), pending), result[NAME]
    panel = next(panel for panel in scene["panels"] if panel["name"] == NAME)
    found = {key: panel[key] for key in ("verdict", "tone", "causes", "explanation", "max", "printed", "blank")}
    found |= {"tones": scene["tones"], "error_line": run.line if run.status != "ok" else None, "at": None}
    if panel["blank"] or run.output is None:
        return found
    at = at or panel["worst"] or (0, 0, *(n // 2 for n in scene["shape"][2:]))
    window = pixels.window(result, selection_at(result, at), scene, _CELLS)
    assert window
    picture, codes = (window["panels"][NAME][key] for key in ("picture", "heat"))
    if picture.ndim == 2:  # a signal, as a strip
        picture = (np.nan_to_num(picture[:1, None]).clip(0, 1) * 254).astype(np.uint8)
    got, want = float(run.output[at]), float(result.judge.problem().expected[at])
    return found | {
        "at": at,
        "size": (1, *scene["shape"][2:])[-2:],
        "picture": cards.data_url(pixels.rgb(picture)),
        "heat": cards.data_url(heat.image(codes, enlarge=max(codes.shape) > _SMALL_CELLS)),
        "range": f"colour to ±{number(panel['beyond'])}" if panel["is_beyond"] else "within the bound",
        "pixel": [f"pixel {list(at)}", f"value {got:.9g}", f"exact {want:.9g}", f"error {number(got - want)}"],
    }


def first_change(steps: Steps, torchs: Steps) -> dict[str, Any]:
    for row, unequal, largest in steps.differing(torchs):
        how = "in its shape" if math.isnan(largest) else f"in {counted(unequal, 'value')}, by up to {number(largest)}"
        words = f"First change from torch's: line {row.op.place.line}, {_title(row)}, {how}."
        return {"words": words, "row": row.number}
    return {"words": "No step gives other values than torch's.", "row": None}


def _title(row: Row) -> str:
    op = row.op.name.split(".")[1].replace("_to_copy", "to").replace("lift_fresh", "tensor")
    return f"{row.variable} = {op}(…)" if row.variable else f"{op}(…)"


class Walk:
    """The statements that ran, in order, as seen from one output element."""

    def __init__(self, steps: Steps, at: tuple[int, ...] | None) -> None:
        self.steps, self.at = steps, at
        self.statements: list[list[Row]] = []
        for row in (row for row in steps.rows if row.op.place.file == FILE):
            last = self.statements[-1][-1] if self.statements else None
            # A line that runs twice in a row has named its first result by then.
            if not last or last.op.place != row.op.place or last.variable.isidentifier() and last.op is not row.op:
                self.statements.append([])
            self.statements[-1].append(row)
        self.lines = [rows[0].op.place.line for rows in self.statements]

    def statement_of(self, row: int | None) -> int | None:
        return next((k for k, rows in enumerate(self.statements) if row is not None and rows[-1].number >= row), None)

    @cached_property
    def _feeding(self) -> Feeding | None:
        return Feeding(self.steps.trace, self.at) if self.at else None

    def html(self, statement: int) -> str:
        """Its result first, then the values on the way to it."""
        found = []
        for row in reversed(self.statements[statement]):
            values = to_numpy(self.steps.trace.tensor(row.value))
            marks = self._feeding.of(row.value).numpy() if self._feeding else np.zeros(values.shape, bool)
            form = f"{dtype_name(row.value.dtype)} {shape_text(row.value.shape) or 'scalar'}"
            found.append(cards.card(_title(row), form, values, marks))
        return "".join(found)

    def budget(self) -> list[dict[str, Any]]:
        """Each line's share of the error at the element, largest first. Logic has no line."""
        found = []
        for source, error, share, place in self.steps.shares(self.at) if self.at else ():
            words = "?" if not math.isfinite(share) else f"{share:.0%}" if abs(share) >= 0.0995 else f"{share:.1%}"
            line = place.line if place and place.file == FILE else None
            size = min(1, abs(share)) if math.isfinite(share) else 1
            words = words if size >= _LEAST_SHARE else "0%"
            found.append({"line": line, "source": source, "error": number(error), "share": words, "size": size})
        return found
