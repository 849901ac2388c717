"""An input and somebody's output of it, laid over each other. A function in place of the output can be asked again."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from PIL import Image

from ..._case.case import Case, check_runnable
from ..._case.definition import axes_of
from ..._case.outputs import Layout, layouts_for
from ..._case.tensors import dtype_name, shape_text, to_numpy
from ..._causes.subject import Subject
from ..._comparing.comparing import respond
from ..._judge.asking import Respond, subject_of
from ..._referee.arrays import finite_or_zero, sample
from ..._referee.bound import Arithmetic, arithmetic_of
from ..._referee.problem import Problem, Trial
from ..._referee.recipe import Recipe
from ..._runners import catalogue
from ..._runners.runner import Runner
from ..._workers import schedule
from ..._workers.sending import ship
from .given import COLOURS, InGivenForm, input_layouts, one_image, read

_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
_DECIMALS = range(2, 8)


class Pair(NamedTuple):
    x: torch.Tensor  # the input, as N, C and the spatial axes
    subject: Subject
    respond: Respond | None

    def at(self, sizes: Sequence[int]) -> Subject | None:
        """The function on noise of another size, which keeps clear of saturation. None if it refuses."""
        assert self.respond
        levels, shape, (problem, own) = self.subject.levels, (*self.x.shape[:2], *sizes), self.subject.own
        data = levels[np.random.default_rng(shape).integers(len(levels) // 4, 3 * len(levels) // 4, shape)]
        x = torch.from_numpy(data).to(self.x.dtype)
        try:
            (output,) = self.respond(Case(x, size=1), "output", [data])
            if isinstance(output, str) or output.shape[:2] != own.shape[:2]:
                return None
            found = _subject(x, output, problem.arithmetic, self.respond, self.subject.dtype)
        except ValueError:  # past a limit
            return None
        found.levels = levels
        return found


def _subject(x: torch.Tensor, y: np.ndarray, arithmetic: Arithmetic, ask: Respond | None, dtype: str) -> Subject:
    """With no definition to hold it to, the resize that is tried first is a linear one."""
    case = Case(x, mode=_LINEAR[x.ndim - 2], size=y.shape[2:])
    check_runnable(case)
    own = Trial(Problem(to_numpy(x), Recipe(axes_of(case)), arithmetic), y)
    return Subject(own, subject_of(case, "output", own, ask).ask, dtype=dtype)


def readings(input: Any, output: Any, atol: float | None) -> Iterator[Pair]:
    """One for each way to lay the output's axes over the input's: nearly always just one."""
    if atol is not None and (isinstance(atol, bool) or not isinstance(atol, int | float) or not 0 <= atol < np.inf):
        raise ValueError(f"atol must be a number of zero or more, not {atol!r}.")
    inputs, given = input_layouts(input), one_image(input)
    likeliest, x = next(iter(inputs.items()))
    dtype = str(getattr(given, "dtype", x.dtype)).removeprefix("torch.")
    runner, values = _first_run(output, given, likeliest, x) if callable(output) else (None, output)
    values = read("output", values)
    options = [(form, layout) for form, x in inputs.items() for layout in layouts_for(values.ndim, x.ndim)]
    planes = {(form, layout): (inputs[form].shape[:2], layout.arrange(values).shape[:2]) for form, layout in options}
    fitting = [option for option, (ours, theirs) in planes.items() if ours == theirs]
    fitting = fitting or [option for option, ((n, c), (m, d)) in planes.items() if n == m and {c, d} <= COLOURS]
    if not fitting:
        raise ValueError(
            f"The output is {shape_text(values.shape)}, but the input is {shape_text(likeliest.undo(x).shape)}. With "
            "its channels first or last, the output must have the same batch and channels, or be grey, RGB or RGBA."
        )
    for form, layout in fitting:
        x, y = inputs[form], layout.arrange(values)
        if (x.shape[1], y.shape[1]) == (3, 4) and (y[:, 3] == y[:, 3].max()).all():
            y = y[:, :3]  # an opaque alpha that the input did not have is no part of the image
        asked = runner if not runner or form == likeliest else _runner(output, given.dtype, form)
        ask = partial(_arranged, partial(respond, asked), layout, y.shape[1], values.ndim) if asked else None
        yield Pair(x, _subject(x, to_numpy(y), _arithmetic(x, y, atol), ask, dtype), ask)


def _arranged(ask: Any, layout: Layout, channels: int, ndim: int, *question: Any) -> Iterator[np.ndarray | str]:
    """The answers of a `Respond`, in the layout that the first output was read in."""
    for answer in ask(*question):
        is_alike = not isinstance(answer, str) and answer.ndim == ndim
        yield layout.arrange(torch.from_numpy(answer))[:, :channels].numpy() if is_alike else str(answer)


def _runner(function: Any, form: Any, layout: Layout) -> Runner:
    return catalogue.users("the function", function=ship(InGivenForm(function, form, layout)), claims_torch=False)


def _first_run(function: Any, given: Any, layout: Layout, x: torch.Tensor) -> tuple[Runner, Any]:
    """The function and its output: with the input in the form that it was given in, or else as a PIL image."""
    is_plain_image = isinstance(given, Image.Image) and given.mode in ("L", "LA", "RGB", "RGBA", "F")
    failures = []
    for form in [Image.Image] if is_plain_image else [getattr(given, "dtype", given), Image.Image]:
        runner = _runner(function, form, layout)
        (run,) = schedule.run_all(Case(x, size=1), [runner])
        if run.output is not None:
            return runner, run.output
        failures.append(f"The function gave no output ({run.status}). {run.message}")
        if run.status != "error":
            break
    raise ValueError(failures[0])


def _arithmetic(x: torch.Tensor, y: torch.Tensor, atol: float | None) -> Arithmetic:
    """That of the output's type, but float32 at best. Whether floats came from 8 bits is read later."""
    is_coarse = y.dtype.itemsize == 2 if y.is_floating_point() else not x.is_floating_point()
    arithmetic = arithmetic_of(dtype_name(y.dtype) if is_coarse else "float32")
    return arithmetic._replace(slack=_printing_error(to_numpy(y)) if atol is None else atol)


def _printing_error(y: np.ndarray) -> float:
    """Half of the last decimal, if every value has only a few."""
    values = finite_or_zero(sample(y)[0].astype(np.float64))
    held = np.abs(values) * 2.0**-23  # they may have been read back as float32
    for decimals in _DECIMALS if (values % 1).any() else ():
        if np.median(held) < 0.2 * 10.0**-decimals and (np.abs(values - values.round(decimals)) <= held).all():
            return 0.5 * 10.0**-decimals
    return 0.0
