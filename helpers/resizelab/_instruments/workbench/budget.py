"""What each line's rounding adds to the error.

Start from the real run, and make its ops exact one after another, from the last to the first. The change in the output
at each turn is that op's part, so the parts add up to the whole by construction, even where a rounding moves an index.
What is left once every op is exact is logic.
"""

import itertools
from typing import NamedTuple

import torch

from ..._cancelling import checkpoint
from .exact import Exact, widened
from .recorder import LITERAL, Op, Trace, Value


class Parts(NamedTuple):
    passes: list[tuple[Op, torch.Tensor]]  # for each time that a line ran: its last op, and its part of the output
    obstacle: str  # why what is left over is not all logic, if it is not


def split_error(trace: Trace) -> Parts:
    replay = _Replay(trace)
    passes = []
    ops = [op for op in trace.ops if op.made]
    before = replay.read(trace.output)
    end = len(ops)
    for _, group in itertools.groupby(reversed(ops), key=lambda op: op.place):
        checkpoint()
        start = end - len(list(group))
        changed: set[int] = set()
        for k in range(start, len(ops)):
            if k < end or any(value.store in changed for value in ops[k].inputs):
                changed |= replay.redo(ops[k])
        if trace.output.store in changed:
            after = replay.read(trace.output)
            passes.append((ops[end - 1], torch.where(before == after, 0, before.double() - after.double())))
            before = after
        end = start
    return Parts(passes, replay.obstacle or _from_outside(replay.exact))


def _from_outside(exact: Exact) -> str:
    """Words if it uses values that no recorded op worked out, such as NumPy's. Their rounding would pass for logic."""
    trace = exact.trace
    for value in [trace.output, *(value for op in trace.ops for value in op.inputs)]:
        maker = exact.maker.get(value.store)
        if value.store != trace.input.store and value.shape and (maker is None or maker.name == LITERAL):
            return "it uses values that were made outside torch's ops, whose rounding cannot be told from logic"
    return ""


class _Replay:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.exact = Exact(trace)
        self.obstacle = ""
        self._stores: dict[int, torch.Tensor] = {}

    def _store(self, store: int) -> torch.Tensor:
        if store not in self._stores:
            self._stores[store] = widened(self.trace.stores[store])
        return self._stores[store]

    def read(self, value: Value) -> torch.Tensor:
        if value.dtype != self.trace.stores[value.store].dtype:
            self.obstacle = self.obstacle or "a tensor's bits are read as another type"
            return widened(self.trace.tensor(value))
        return value.of(self._store(value.store))

    def _background(self, op: Op, store: int) -> torch.Tensor:
        """What a store holds outside the op's output: for an in-place op, the version before."""
        own = self._store(store)
        replaced = op.made[store]
        return self._store(replaced) if replaced is not None and len(self._store(replaced)) == len(own) else own

    def redo(self, op: Op) -> set[int]:
        """Do the op exactly, on its inputs as they are now. Gives the stores that changed."""
        new: dict[int, torch.Tensor] = {}
        try:
            results = self.exact.evaluate(op, self.read)
            for value, result in zip(op.outputs, results or [], strict=results is not None):
                if value.store in op.made:
                    if value.store not in new:
                        new[value.store] = self._background(op, value.store).clone()
                    value.of(new[value.store]).copy_(result)
        except Exception:  # an op of the user's own, or one whose shape follows its values
            self.obstacle = self.obstacle or f"{op.name}, on line {op.place.line}, cannot be done again in float64"
            return set()
        changed = {store for store, flat in new.items() if not torch.equal(flat, self._store(store))}
        self._stores |= new
        return changed
