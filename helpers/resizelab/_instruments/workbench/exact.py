"""One recorded op, done again in exact arithmetic, for which float64 stands in.

Every tensor but a bool becomes float64, so integers do not wrap. A floor that picks a pixel is logic, and stays. One
that only makes a value fit its type is rounding, and is left out.
"""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import torch

from ..._referee.definition import simplest_between
from ..._torch.ops import find_op
from ..._torch.recording import leaves, map_leaves, parameters_of
from .recorder import LITERAL, Op, Trace, Value

Read = Callable[[Value], torch.Tensor]
INDEX_PARAMETERS = ("index", "indices")
_TO_WHOLE = {"floor": torch.floor, "ceil": torch.ceil, "round": torch.round, "trunc": torch.trunc}
_RIGHT_SHIFTS = ("rshift", "irshift", "bitwise_right_shift")
_LEFT_SHIFTS = ("lshift", "ilshift", "bitwise_left_shift")
_CASTS = ("to_copy", "copy")
_COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
_SNAP = 1e-13  # relative: float64's own error must not carry an exact tie across a pixel
_LONGEST_LITERAL = 16


def kind_of(op: Op) -> str:
    """The op's name, without its overload, and the same whether or not it works in place."""
    return op.name.split(".")[1].strip("_")


def widened(x: torch.Tensor) -> torch.Tensor:
    return x if x.dtype == torch.bool else x.double()


def _snapped(x: torch.Tensor) -> torch.Tensor:
    half = (2 * x).round() / 2
    return torch.where((x - half).abs() <= _SNAP * (x.abs() + 1), half, x)


def redo(op: Op, read: Read) -> list[torch.Tensor]:
    """The op itself, in float64 on the CPU, on the inputs that `read` gives."""

    def as_index(value: Value) -> torch.Tensor:
        x = read(value)
        return x if x.dtype == torch.bool else _snapped(x).floor().long()

    function = find_op(op.name)
    kind = kind_of(op)
    is_bitwise = kind.startswith("bitwise") or kind in ("and", "or", "xor")
    arguments = {
        name: map_leaves(Value, as_index if is_bitwise or name in INDEX_PARAMETERS else read, item)
        for name, item in op.arguments.items()
    }
    if "dtype" in parameters_of(function) and op.outputs[0].dtype != torch.bool:
        arguments["dtype"] = torch.float64
    if "device" in parameters_of(function):
        arguments["device"] = torch.device("cpu")
    if kind == "round":  # to decimals, which is a rounding like any other
        arguments["decimals"] = 15
    for name in ("self", "out"):  # the op may write to it
        if op.made.get(op.outputs[0].store) is not None and isinstance(arguments.get(name), torch.Tensor):
            arguments[name] = arguments[name].clone()
    return _call_op(function, arguments)


class Exact:
    """Tells the ops of one trace that only round from those that are logic, and leaves the rounding out."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.maker = {store: op for op in trace.ops for store in op.made}
        self.from_data = {trace.input.store}
        for op in trace.ops:
            if any(value.store in self.from_data for value in op.inputs):
                self.from_data |= op.made.keys()
        self._picks_pixels = self._find_pixel_pickers()

    def _to_whole(self, op: Op) -> tuple[Any, Any, Callable[[torch.Tensor], torch.Tensor]] | None:
        """For an op that divides and then drops a fraction: the two operands, and how it rounds."""
        kind = kind_of(op)
        given = op.arguments
        if kind in _TO_WHOLE and not given.get("decimals"):
            return given["self"], 1, _TO_WHOLE[kind]
        if kind in _RIGHT_SHIFTS or kind == "floor_divide":
            return given["self"], given["other"], torch.floor
        if kind == "div" and given.get("rounding_mode"):
            return given["self"], given["other"], _TO_WHOLE[given["rounding_mode"]]
        if kind in _CASTS:
            source = given.get("src", given["self"])
            target = op.outputs[0].dtype
            is_to_integer = source.dtype.is_floating_point and not target.is_floating_point and target != torch.bool
            # A value that is whole already only passes through.
            if is_to_integer and self.trace.tensor(source).frac().any():
                return source, 1, torch.trunc
        return None

    def _find_pixel_pickers(self) -> set[int]:
        """The ops, by identity, whose whole part picks pixels, or is taken from a coordinate to leave a fraction."""
        found = set[int]()
        positions = set[int]()  # the stores that an index is worked out from
        subtracted = set[int]()  # the stores that are taken from a coordinate, and what they were cast from
        for op in reversed(self.trace.ops):
            kind = kind_of(op)
            inputs = [value.store for value in op.inputs]
            is_on_grid = not self.from_data & op.made.keys()
            positions |= {value.store for value in leaves(Value, list(map(op.arguments.get, INDEX_PARAMETERS)))}
            if self._to_whole(op):
                if op.made.keys() & (positions | subtracted) or (is_on_grid and kind in ("div", "floor_divide")):
                    found.add(id(op))
            elif op.made.keys() & positions or (is_on_grid and kind in _COMPARISONS):
                positions.update(inputs)
            if kind == "sub" and len(inputs) == 2 and inputs[0] not in self.from_data:
                subtracted.add(inputs[1])
            elif kind in _CASTS and op.made.keys() & subtracted and id(op) not in found:
                subtracted.add(inputs[-1])
        return found

    def evaluate(self, op: Op, read: Read) -> list[torch.Tensor] | None:
        """The op's outputs from the inputs that `read` gives. None if it has no value to work out."""
        kind = kind_of(op)
        given = op.arguments
        if op.name == LITERAL:
            return [_meant(self.trace.tensor(given["self"]))]
        if "empty" in kind or torch.Tag.nondeterministic_seeded in find_op(op.name).tags:
            return None

        def operand(item: Any) -> Any:
            return read(item) if isinstance(item, Value) else item

        parts = self._to_whole(op)
        if parts:
            numerator, divisor, rounding = parts
            unit = 2.0 ** operand(divisor) if kind in _RIGHT_SHIFTS else operand(divisor)
            if id(op) in self._picks_pixels:
                return [rounding(_snapped(operand(numerator) / unit))]
            added = self._half_added(numerator, divisor, kind in _RIGHT_SHIFTS) if kind != "round" else 0
            return [(operand(numerator) - operand(added)) / unit]
        if kind in _LEFT_SHIFTS:
            return [operand(given["self"]) * 2.0 ** operand(given["other"])]
        if self._only_saturates(op):
            return [read(given["self"])]
        return redo(op, read)

    def _half_added(self, numerator: Any, divisor: Any, is_shift: bool) -> Any:
        """The half that was added so that a floor rounds. It is part of the rounding, and no logic."""
        maker = self.maker.get(numerator.store) if isinstance(numerator, Value) else None
        if not maker or kind_of(maker) != "add" or maker.outputs[0].shape != numerator.shape:
            return 0
        unit, *terms = (
            self.trace.tensor(item).double()
            if isinstance(item, Value)
            else torch.tensor(item, dtype=torch.float64, device="cpu")
            for item in (divisor, maker.arguments["other"], maker.arguments["self"])
        )
        half = 2.0**unit / 2 if is_shift else unit / 2
        for name, term in zip(("other", "self"), terms, strict=True):
            if term.any() and ((term.abs() == half) | (term.abs() == half.floor()) | (term == 0)).all():
                return maker.arguments[name]
        return 0

    def _only_saturates(self, op: Op) -> bool:
        """Whether it clamps values to the range of the input's integer type, which counts as rounding."""
        dtype = self.trace.input.dtype
        if dtype.is_floating_point or dtype == torch.bool or not kind_of(op).startswith("clamp"):
            return False
        limits = {"min": torch.iinfo(dtype).min, "max": torch.iinfo(dtype).max}
        on_data = op.arguments["self"].store in self.from_data
        return on_data and all(op.arguments.get(name) in (None, limit) for name, limit in limits.items())


def _meant(literal: torch.Tensor) -> torch.Tensor:
    """The simplest fractions that round to a few literal numbers: `torch.tensor(1 / 3)` means a third."""
    if literal.dtype != torch.float32 or literal.numel() > _LONGEST_LITERAL or not literal.isfinite().all():
        return widened(literal)
    return literal.double().apply_(_simplest)


def _simplest(number: float) -> float:
    value = Fraction(number)
    slack = abs(value) / 2**24
    return float(simplest_between(value - slack, value + slack)) if value.denominator > 2**10 else number


def _call_op(op: Any, arguments: dict[str, Any]) -> list[torch.Tensor]:
    """Every argument of an op may be given by name."""
    return leaves(torch.Tensor, op(**arguments))
