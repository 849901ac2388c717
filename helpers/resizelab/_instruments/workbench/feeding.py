"""Which elements of each step feed one output pixel."""

import contextlib

import numpy as np
import torch

from ..._referee.arrays import Index
from ..._torch.ops import find_op
from .exact import INDEX_PARAMETERS, kind_of, redo, widened
from .recorder import LITERAL, Op, Trace, Value

_ELEMENTWISE = ("to_copy", "copy", "clone", "fill", "lshift", "rshift", "ilshift", "irshift", "floor_divide")
_OVERWRITES = ("copy", "fill", "zero")


class Feeding:
    """Marks the output's pixel, then goes back through the ops and marks what each marked element was made from."""

    def __init__(self, trace: Trace, at: Index) -> None:
        self.trace = trace
        self._marks: dict[int, torch.Tensor] = {}
        pixel = torch.zeros(trace.output.shape, dtype=torch.bool, device="cpu")
        pixel[at] = True
        self._mark(trace.output, pixel)
        for op in reversed(trace.ops):
            if any(store in self._marks for store in op.made):
                self._trace_back(op)

    def of(self, value: Value) -> torch.Tensor:
        """A mask of the value's shape."""
        if value.store in self._marks and value.dtype == self.trace.stores[value.store].dtype:
            return value.of(self._marks[value.store])
        return torch.zeros((), dtype=torch.bool, device="cpu").expand(value.shape)

    def _flat(self, store: int) -> torch.Tensor:
        if store not in self._marks:
            self._marks[store] = torch.zeros(len(self.trace.stores[store]), dtype=torch.bool, device="cpu")
        return self._marks[store]

    def _mark(self, value: Value, mask: torch.Tensor) -> None:
        if value.dtype.itemsize == self.trace.stores[value.store].dtype.itemsize and mask.any():
            places = value.offset + mask.nonzero() @ torch.tensor(value.strides, dtype=torch.long, device="cpu")
            self._flat(value.store)[places] = True

    def _mark_broadcast(self, value: Value, mask: torch.Tensor) -> None:
        """For a value that was broadcast to the mask's shape."""
        with contextlib.suppress(RuntimeError):  # its shape cannot have been broadcast
            self._mark(value, mask if mask.shape == value.shape else mask.int().sum_to_size(value.shape) > 0)

    def _trace_back(self, op: Op) -> None:
        masks = [self.of(value) for value in op.outputs]
        for store, replaced in op.made.items():  # what an in-place op leaves alone carries over
            if replaced is not None and store in self._marks and len(self._flat(replaced)) == len(self._marks[store]):
                untouched = self._marks[store].clone()
                op.outputs[0].of(untouched).fill_(False)
                self._flat(replaced).logical_or_(untouched)
        if op.name == LITERAL or not any(mask.any() for mask in masks):
            return
        try:
            if kind_of(op) in _ELEMENTWISE or torch.Tag.pointwise in find_op(op.name).tags:
                for value in op.inputs[1:] if kind_of(op) in _OVERWRITES else op.inputs:
                    self._mark_broadcast(value, masks[0])
            else:
                self._by_gradient(op, masks)
                self._mark_indices(op, masks[0])
        except Exception:  # with no gradient to go by, any element of its inputs may feed it
            for value in op.inputs:
                self._mark(value, torch.ones(value.shape, dtype=torch.bool, device="cpu"))

    def _by_gradient(self, op: Op, masks: list[torch.Tensor]) -> None:
        """A gather, a sum or a product of matrices: whatever has a gradient feeds it."""
        leaves: list[tuple[Value, torch.Tensor]] = []

        def read(value: Value) -> torch.Tensor:
            x = widened(self.trace.tensor(value)).clone()
            if x.is_floating_point():
                leaves.append((value, x.requires_grad_()))
            return x

        with torch.inference_mode(False), torch.enable_grad():
            results = redo(op, read)
            totals = [result[mask].sum() for result, mask in zip(results, masks, strict=True) if result.requires_grad]
            gradients = torch.autograd.grad(totals, [x for _, x in leaves], allow_unused=True) if totals else ()
        for (value, _), gradient in zip(leaves, gradients, strict=False):
            if gradient is not None:
                self._mark(value, gradient != 0)

    def _mark_indices(self, op: Op, mask: torch.Tensor) -> None:
        index, indices = (op.arguments.get(name) for name in INDEX_PARAMETERS)
        if isinstance(index, Value) and kind_of(op) == "index_select":
            self._mark(index, mask.movedim(op.arguments["dim"], 0).reshape(*index.shape, -1).any(-1))
        elif isinstance(index, Value):
            self._mark_broadcast(index, mask)
        elif isinstance(indices, list | tuple) and "put" not in kind_of(op):
            used = [k for k, value in enumerate(indices) if value is not None]
            shape = np.broadcast_shapes(*(indices[k].shape for k in used))  # torch's would import SymPy
            # Indices side by side put their axes where they stand. Indices apart put them first.
            first = used[0] if used[-1] - used[0] + 1 == len(used) else 0
            picked = mask.reshape(mask.shape[:first].numel(), *shape, -1).any(-1).any(0)
            for k in used:
                self._mark_broadcast(indices[k], picked)
