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
from ..._causes.subject import LEVELS, Subject, make_noise
from ..._comparing.comparing import respond
from ..._judge.allowances import printing_error
from ..._judge.asking import Respond, subject_of
from ..._recipes.prediction import Prediction, Trial
from ..._recipes.recipe import Recipe
from ..._recipes.resampling import Resampling
from ..._referee.bound import Arithmetic, arithmetic_of
from ..._runners import catalogue
from ..._runners.runner import Runner
from ..._workers import schedule
from ..._workers.sending import ship
from .given import COLOURS, InGivenForm, input_layouts, one_image, read

_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}


class Pair(NamedTuple):
    x: torch.Tensor  # the input, as N, C and the spatial axes
    subject: Subject
    respond: Respond | None
    held_as: torch.dtype  # the input's own dtype, though an 8-bit picture is read in uint8

    def at(self, sizes: Sequence[int]) -> Subject | None:
        """The function on noise of another size, which keeps clear of saturation. None if it refuses."""
        assert self.respond
        levels, (problem, own) = self.subject.levels, self.subject.own
        shape = (*self.x.shape[:2], *sizes)
        data = make_noise(levels[LEVELS // 4 : 3 * LEVELS // 4].repeat(2), shape, own.shape[2:], shape)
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
    own = Trial(Prediction(to_numpy(x), Recipe(tuple(map(Resampling.of, axes_of(case)))), arithmetic), y)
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
        x, y = _in_8_bits(inputs[form]), layout.arrange(values)
        if (x.shape[1], y.shape[1]) == (3, 4) and (y[:, 3] == y[:, 3].max()).all():
            y = y[:, :3]  # an opaque alpha that the input did not have is no part of the image
        asked = (
            runner
            if not runner or form == likeliest
            else _runner(InGivenForm(output, given.dtype, form, inputs[form].dtype))
        )
        ask = partial(_arranged, partial(respond, asked), layout, y.shape[1], values.ndim) if asked else None
        held = "uint8" if x.dtype != inputs[form].dtype else dtype
        for arithmetic in _arithmetics(x, y, atol):
            yield Pair(x, _subject(x, to_numpy(y), arithmetic, ask, held), ask, inputs[form].dtype)


def _arranged(ask: Any, layout: Layout, channels: int, ndim: int, *question: Any) -> Iterator[np.ndarray | str]:
    """The answers of a `Respond`, in the layout that the first output was read in."""
    for answer in ask(*question):
        is_alike = not isinstance(answer, str) and answer.ndim == ndim
        yield layout.arrange(torch.from_numpy(answer))[:, :channels].numpy() if is_alike else str(answer)


def _runner(function: InGivenForm) -> Runner:
    return catalogue.users("the function", function=ship(function), claims_torch=False)


def _first_run(function: Any, given: Any, layout: Layout, x: torch.Tensor) -> tuple[Runner, Any]:
    """The function and its output: with the input in the form that it was given in, or else as a PIL image."""
    is_plain_image = isinstance(given, Image.Image) and given.mode in ("L", "LA", "RGB", "RGBA", "F")
    failures = []
    for form in [Image.Image] if is_plain_image else [getattr(given, "dtype", given), Image.Image]:
        runner = _runner(InGivenForm(function, form, layout, x.dtype))
        (run,) = schedule.run_all(Case(x, size=1), [runner])
        if run.output is not None:
            return runner, run.output
        failures.append(f"The function gave no output ({run.status}). {run.message}")
        if run.status != "error":
            break
    raise ValueError(failures[0])


def _arithmetics(x: torch.Tensor, y: torch.Tensor, atol: float | None) -> Iterator[Arithmetic]:
    """That of the output's type, but float32 at best. Whether floats came from 8 bits is read later, if it shows."""
    is_coarse = y.dtype.itemsize == 2 if y.is_floating_point() else not x.is_floating_point()
    arithmetic = arithmetic_of(dtype_name(y.dtype) if is_coarse else "float32")
    slack = printing_error(to_numpy(y))[0] if atol is None else atol
    yield arithmetic._replace(slack=slack)
    if slack and x.dtype == torch.uint8 and not is_coarse:  # printing may have blurred the levels
        yield arithmetic_of("uint8")._replace(slack=slack)


def _in_8_bits(x: torch.Tensor) -> torch.Tensor:
    """An 8-bit picture that is held as floats, in uint8. Values of only 0 and 1 may be meant to run from 0 to 1."""
    is_8_bit = x.is_floating_point() and x.max() > 1 and x.equal(x.clamp(0, 255).round())
    return x.to(torch.uint8) if is_8_bit else x
