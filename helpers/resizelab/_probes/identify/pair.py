"""An input and somebody's output of it, as experiments. A function in place of the output can be asked again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL import Image

from ..._case.case import Case, check_runnable
from ..._case.definition import axes_of
from ..._case.images import load_image
from ..._case.outputs import Layout, layouts_for, recorded_values
from ..._case.tensors import dtype_name, shape_text, to_numpy
from ..._judge.asking import ask
from ..._math.arrays import sample
from ..._math.bound import Arithmetic, arithmetic_of
from ..._math.experiments import Experiments
from ..._math.problem import Problem, Trial
from ..._math.recipe import Recipe
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Conditions
from ..._workers import schedule
from ..._workers.sending import ship

_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
_DECIMALS = range(2, 8)
_LOSSLESS_MODES = ("L", "LA", "RGB", "RGBA", "F")  # of a PIL image, which can then be made again from its tensor


class InGivenForm:
    """A user's function, called with each input in the form in which they gave theirs."""

    def __init__(self, function: Callable[[Any], Any], given: Any, x: torch.Tensor) -> None:
        self.function, self.given, self.x = function, given, x
        self.__name__ = getattr(function, "__name__", "function")

    def __call__(self, x: torch.Tensor, **_: Any) -> torch.Tensor:
        output = self.function(self._in_form(x))
        return recorded_values(np.asarray(output) if isinstance(output, Image.Image) else output)

    def _in_form(self, x: torch.Tensor) -> Any:
        given = self.given
        if isinstance(given, torch.Tensor):
            return x if x.ndim == given.ndim else x[0]
        if x.equal(self.x):
            return given
        pixels = x[0].movedim(0, -1).contiguous().numpy()
        if isinstance(given, np.ndarray):
            return pixels.reshape(given.shape).astype(given.dtype)
        if isinstance(given, Image.Image) and given.mode in _LOSSLESS_MODES:
            return Image.fromarray(pixels.squeeze(-1) if pixels.shape[-1] == 1 else pixels)
        raise NotImplementedError("Another input cannot be made in this form.")


def readings(input: Any, output: Any, atol: float | None, conditions: Conditions) -> Iterator[tuple[Case, Experiments]]:
    """One for each way to lay the output's axes over the input's: nearly always just one."""
    if atol is not None and (isinstance(atol, bool) or not isinstance(atol, int | float) or not 0 <= atol < np.inf):
        raise ValueError(f"atol must be a number of zero or more, not {atol!r}.")
    x = input.detach() if isinstance(input, torch.Tensor) else load_image(input)
    if x.ndim == 3 and callable(output) and x.shape[0] in (1, 3, 4) and x.shape[1] > 4:  # C×H×W, as transforms take it
        x = x[None]
    again: Callable[[Sequence[Case]], list[Run]] | None = None
    if callable(output):
        first = Case(x, size=1)
        runner = catalogue.users("the function", ship(InGivenForm(output, input, first.input)), claims_torch=False)
        (run,) = schedule.run_all(first, [runner], conditions)
        if run.output is None:
            raise ValueError(f"The function gave no output ({run.status}). {run.message}")
        values, again = run.output, partial(schedule.run_again, runner, conditions=conditions)
    else:
        values = recorded_values(output)
    if x.ndim == 3 == values.ndim and x.shape[1] != values.shape[1]:
        x = x[None]
    layouts = [layout for layout in layouts_for(values.ndim, x.ndim) if layout.arrange(values).shape[:2] == x.shape[:2]]
    if not layouts or not values.numel():
        raise ValueError(
            f"The output is {shape_text(values.shape)}, but the input is {shape_text(x.shape)} (batch, channels, then "
            "space). With its channels first or last, the output must have the same batch and channels."
        )
    for layout in layouts:
        y = layout.arrange(values)
        case = Case(x, mode=_LINEAR.get(x.ndim - 2, "nearest"), size=tuple(y.shape[2:]))
        check_runnable(case)
        problem = Problem(to_numpy(case.input), Recipe(axes_of(case)), _arithmetic(case.input, y, atol))
        own = Trial(problem, to_numpy(y))
        yield case, Experiments(own, partial(_ask, case, own, layout, again)) if again else Experiments(own)


def _ask(case: Case, own: Trial, layout: Layout, again: Any, inputs: Sequence[np.ndarray]) -> Trial | None:
    def arranged(cases: Sequence[Case]) -> list[Run]:
        return [run if run.output is None else replace(run, output=layout.arrange(run.output)) for run in again(cases)]

    trial = ask(case, "output", arranged, inputs)
    return trial and Trial(Problem(trial.problem.data, own.problem.recipe, own.problem.arithmetic), trial.output)


def _arithmetic(x: torch.Tensor, y: torch.Tensor, atol: float | None) -> Arithmetic:
    """That of the output's type, but float32 at best. Whether floats came from 8 bits is for the search to show."""
    if not y.is_floating_point():
        arithmetic = arithmetic_of("float32" if x.is_floating_point() else dtype_name(y.dtype))
    else:
        arithmetic = arithmetic_of(dtype_name(y.dtype) if y.dtype.itemsize == 2 else "float32")
    return arithmetic._replace(slack=_printing_error(to_numpy(y)) if atol is None else atol)


def _printing_error(y: np.ndarray) -> float:
    """Half of the last decimal, if every value has only a few."""
    if y.dtype.kind != "f":
        return 0.0
    values = np.nan_to_num(sample(y)[0].astype(np.float64), posinf=0, neginf=0)
    held = np.abs(values) * 2.0**-23  # they may have been read back as float32
    for decimals in _DECIMALS if (values % 1).any() else ():
        if np.median(held) < 0.2 * 10.0**-decimals and (np.abs(values - values.round(decimals)) <= held).all():
            return 0.5 * 10.0**-decimals
    return 0.0
