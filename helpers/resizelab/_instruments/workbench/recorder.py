"""Record the ops that a function runs: each with its source line, and with every value that it reads and writes.

A value is a window on a *store*, which is one version of one storage. A view makes no new store. An in-place op makes
a new version, so that the old values stay.
"""

import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple

import torch

from ..._torch.recording import (
    DispatchMode,
    Place,
    is_source,
    leaves,
    map_leaves,
    parameters_of,
    running_place,
    storage_id,
    written_parameters,
)

LITERAL = "aten.lift_fresh.default"  # how torch.tensor(...) shows


class Value:
    """A tensor, as a window on a store. It is not a NamedTuple, which `leaves` would take apart."""

    def __init__(self, store: int, x: torch.Tensor) -> None:
        self.store = store
        self.dtype = x.dtype
        self.shape = tuple(x.shape)
        self.strides, self.offset = x.stride(), int(x.storage_offset())

    def of(self, flat: torch.Tensor) -> torch.Tensor:
        return flat.as_strided(self.shape, self.strides, self.offset)


class Op(NamedTuple):
    name: str  # as in "aten.add.Tensor"
    arguments: dict[str, Any]  # by name, with a Value for each tensor
    inputs: list[Value]  # those Values
    outputs: list[Value]
    variables: list[str]  # the name that each output was first given
    made: dict[int, int | None]  # each store that it makes, and the one that it replaces
    place: Place


class Trace(NamedTuple):
    ops: list[Op]
    stores: list[Any]  # flat tensors
    input: Value
    output: Value

    def tensor(self, value: Value) -> torch.Tensor:
        """Not a copy."""
        flat = self.stores[value.store]
        return value.of(flat if flat.dtype == value.dtype else flat.view(torch.uint8).view(value.dtype))


def record(function: Callable[[torch.Tensor], Any], x: torch.Tensor, megabytes: float) -> Trace:
    recorder = _Recorder(megabytes)
    first = recorder.value(x)
    sys.settrace(recorder.watch_frame)
    try:
        with recorder:
            output = function(x)
    finally:
        sys.settrace(None)
    if not isinstance(output, torch.Tensor):
        raise TypeError(f"it returned {type(output).__name__}, and only a function made of torch ops has steps")
    return Trace(recorder.ops, recorder.stores, first, recorder.value(output))


class _Recorder(DispatchMode):
    def __init__(self, megabytes: float) -> None:
        super().__init__()
        self.ops: list[Op] = []
        self.stores: list[torch.Tensor] = []
        self._most_megabytes = megabytes
        self._megabytes = 0.0
        self._latest: dict[int, int] = {}  # the store that each live storage holds now
        self._unnamed: dict[int, tuple[Any, ...]] = {}  # by id: a tensor, its op's `variables`, and its place there

    def _add(self, x: torch.Tensor) -> int:
        storage = x.untyped_storage()
        self._megabytes += storage.nbytes() / 1e6
        if self._megabytes > self._most_megabytes:
            raise MemoryError(
                f"Its tensors take over {self._most_megabytes:g} MB. Use a smaller case, such as one from shrink, "
                "or raise resizelab.limits.steps_megabytes."
            )
        self._latest[storage_id(x)] = len(self.stores)
        self.stores.append(x.new_empty(0).set_(storage))
        return len(self.stores) - 1

    def value(self, x: torch.Tensor) -> Value:
        store = self._latest.get(storage_id(x))
        return Value(self._add(x) if store is None else store, x)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op is torch.ops.aten.detach.default:  # torch adds one after each factory, as this recorder holds the tensor
            alias = op(*args)
            if id(args[0]) in self._unnamed:
                self._unnamed[id(alias)] = (alias, *self._unnamed[id(args[0])][1:])
            return alias
        given = dict(zip(parameters_of(op), args, strict=False)) | (kwargs or {})
        arguments = map_leaves(torch.Tensor, self.value, given)
        writes = [given.get(name) for name in written_parameters(op)]
        written = [] if torch.Tag.inplace_view in op.tags else leaves(torch.Tensor, writes)
        if str(op) == LITERAL:  # it counts as a new value, since making it was a rounding
            written = [args[0]]
        before = [self.value(x).store for x in written]
        for store in before:
            self.stores[store] = self.stores[store].clone()
        result = op(*args, **(kwargs or {}))
        made: dict[int, int | None] = {self._add(x): old for x, old in zip(written, before, strict=True)}
        known = len(self.stores)
        tensors = leaves(torch.Tensor, result)
        outputs = [self.value(x) for x in tensors]
        made |= dict.fromkeys(range(known, len(self.stores)))
        variables = [""] * len(outputs)
        self.ops.append(Op(str(op), arguments, leaves(Value, arguments), outputs, variables, made, running_place()))
        self._unnamed |= {id(x): (x, variables, k) for k, x in enumerate(tensors)}
        return result

    def watch_frame(self, frame: FrameType, event: str, _: Any) -> Any:
        """After each line, give every new tensor the name of the variable that now holds it."""
        if not is_source(frame):
            return None
        if event == "call" or not self._unnamed:
            return self.watch_frame
        for name, held in frame.f_locals.items():
            items = enumerate(held) if isinstance(held, list | tuple) else [(None, held)]
            for index, item in items:
                if id(item) in self._unnamed and name.isidentifier():
                    _, variables, k = self._unnamed.pop(id(item))
                    variables[k] = variables[k] or (name if index is None else f"{name}[{index}]")
        return self.watch_frame
