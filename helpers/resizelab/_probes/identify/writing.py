"""Source for a recipe: a function `resize(x)` from the input tensor to N, C and the spatial axes.

Each library gets a few candidates, the shortest first. Running them decides.
"""

import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch

from ..._case.case import keywords_text, modes_for
from ..._math import filters, reference
from ..._math.recipe import CORNERS, HALF_PIXEL, NO_OFFSET, Axis
from .choosing import Choice
from .describing import Scaling

_OPENCV: dict[filters.Filter, tuple[str, ...]] = {
    filters.NEAREST: ("NEAREST", "NEAREST_EXACT"),
    filters.LINEAR: ("LINEAR", "LINEAR_EXACT"),
    filters.Cubic(-0.75): ("CUBIC",),
    filters.Lanczos(4): ("LANCZOS4",),
    **dict.fromkeys((filters.POOL, filters.Overlap(), filters.TwoTap()), ("AREA",)),
}
_PILLOW: dict[filters.Filter, str] = {
    filters.NEAREST: "NEAREST",
    filters.LINEAR: "BILINEAR",
    filters.Cubic(-0.5): "BICUBIC",
    filters.Lanczos(3): "LANCZOS",
    filters.Hamming(): "HAMMING",
    **dict.fromkeys((filters.POOL, filters.Box()), "BOX"),
}
_LARGEST_LITERAL = 200_000  # weights


class Candidate(NamedTuple):
    source: str
    name: str = ""  # of the call, as people know it
    keywords: dict[str, Any] | None = None


class Writer:
    def __init__(self, choice: Choice, scaled: Scaling | None, x: torch.Tensor, dtype: torch.dtype) -> None:
        self.fit, self.recipe, self.first_pass = choice.fit, choice.fit.recipe, choice.first_pass
        self.scaled, self.x, self.dtype = scaled, x, dtype
        self.size = tuple(axis.sizes[1] for axis in self.recipe.axes)
        self.in_bytes = x.dtype == torch.uint8 and self.fit.arithmetic.whole == 0.5 and not self.fit.bias

    def torch_calls(self) -> Iterator[Candidate]:
        imports = "import torch\nimport torch.nn.functional as F"
        # A faint alpha magnifies a difference of one level, so in 8 bits only the very same weights will do.
        for keywords in () if self.in_bytes and self.recipe.premultiplied else self._keywords():
            call = f"y = F.interpolate(y, {keywords_text(keywords)})"
            if self.in_bytes and (self.first_pass or self._axis.filter.copies):
                yield Candidate(self._source(imports, [call], is_rounded=True), keywords=keywords)
            yield Candidate(self._source(imports, ["y = y.float()", call]), keywords=keywords)
        head = f"import torch\n\n{self._resampler()}"
        yield Candidate(self._source(head, self._passes(self._arguments), is_rounded=self._only_copies))
        if sum(reference.all_taps(axis).weight.size for axis in self.recipe.axes) <= _LARGEST_LITERAL:
            yield Candidate(self._source(f"import torch\n\n{_FROM_LISTS}", self._passes(_lists), is_cropped=True))

    def nearest_mode(self) -> str:
        """The mode that has this nearest filter's grid, if one has."""
        is_plain = all(a.stepping == "size" and a.stretch == 1 and not (a.shift or a.coarse) for a in self.recipe.axes)
        modes = {NO_OFFSET: "nearest", HALF_PIXEL: "nearest-exact"}
        return modes.get(self._axis.alignment, "") if is_plain and not self._axis.blurred else ""

    def opencv_calls(self) -> Iterator[Candidate]:
        for flag in _OPENCV.get(self._axis.filter, ()) if self._is_one_image else ():
            lines = [
                f"image = y[0]{'' if self.in_bytes else '.float()'}.permute(1, 2, 0).contiguous().numpy()",
                f"image = cv2.resize(image, {self.size[::-1]}, interpolation=cv2.INTER_{flag})",
                f"y = torch.from_numpy(image).reshape{(*self.size, -1)}.permute(2, 0, 1)[None]",
            ]
            yield Candidate(
                self._source("import cv2\nimport torch", lines, self.in_bytes), f"cv2.resize with INTER_{flag}"
            )

    def pillow_calls(self) -> Iterator[Candidate]:
        name = _PILLOW.get(self._axis.filter)
        if not (name and self._is_one_image):
            return
        resize = f"resize({self.size[::-1]}, Image.Resampling.{name})"
        is_whole = self.in_bytes and (self.x.shape[1] == 3 or self.recipe.premultiplied)
        lines = [
            f"image = Image.fromarray(y[0].permute(1, 2, 0).contiguous().numpy()).{resize}",
            "y = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]",
        ]
        if not is_whole:
            lines = [
                f"planes = y[0]{'' if self.in_bytes else '.float()'}.contiguous().numpy()",
                f"y = torch.from_numpy(np.stack([Image.fromarray(plane).{resize} for plane in planes]))[None]",
            ]
        imports = "import numpy as np\nimport torch\nfrom PIL import Image"
        yield Candidate(self._source(imports, lines, self.in_bytes, does_alpha=is_whole), f"Pillow's {name}")

    @property
    def _axis(self) -> Axis:
        return self.recipe.axes[0]

    @property
    def _only_copies(self) -> bool:
        axis = self._axis
        return axis.filter.copies and not (axis.blurred or axis.border.blanks or self.fit.arithmetic.any_step)

    @property
    def _is_one_image(self) -> bool:
        return self.x.ndim == 4 and len(self.x) == 1

    def _keywords(self) -> Iterator[dict[str, Any]]:
        axis, modes = self._axis, modes_for(len(self.size))
        mode = {
            filters.NEAREST: "nearest" if axis.alignment == NO_OFFSET else "nearest-exact",
            filters.LINEAR: modes[2],
            filters.Cubic(-0.75): "bicubic",
            filters.Cubic(-0.5): "bicubic",
            filters.Lanczos(3): "lanczos",
        }.get(axis.filter, "area" if axis.filter.averages else "")
        if mode not in modes or axis.blurred or any(a.shift for a in self.recipe.axes):
            return
        keywords: dict[str, Any] = {"size": self.size, "mode": mode}
        if any(a.stretch != 1 for a in self.recipe.axes):
            keywords = {"scale_factor": tuple(float(f"{1 / a.step:.7g}") for a in self.recipe.axes), "mode": mode}
        if axis.alignment == CORNERS and axis.filter.widens:
            keywords["align_corners"] = True
        if any(a.width > 1 for a in self.recipe.axes) or axis.filter in (filters.Cubic(-0.5), filters.Lanczos(3)):
            keywords["antialias"] = True
        yield keywords

    def _source(
        self, head: str, resize: list[str], is_rounded: bool = False, is_cropped: bool = False, does_alpha: bool = False
    ) -> str:
        """The lines of the resize, with whatever comes before and after them and they do not do themselves."""
        recipe, crops = self.recipe, [axis.crop for axis in self.recipe.axes if axis.crop and not is_cropped]
        before, after = ["y = x"], list[str]()
        if recipe.reversed_channels:
            before = [f"y = x[:, {[2, 1, 0, 3][: self.x.shape[1]]}]  # RGB to BGR, or back"]
        if recipe.transposed:
            before.append("y = y.transpose(-1, -2)")
        if crops:
            lengths = [crop.length if crop.before else a.n_out for crop, a in zip(crops, recipe.axes, strict=True)]
            window = ", ".join(f"{crop.start}:{crop.start + n}" for crop, n in zip(crops, lengths, strict=True))
            (before if crops[0].before else after).append(f"y = y[..., {window}]")
        if recipe.premultiplied and not does_alpha:
            opaque = 255 if self.x.max() > 1 else 1
            weighted = f"torch.cat([y[:, :-1] * (y[:, -1:] / {opaque}), y[:, -1:]], 1)"
            before.append(f"y = {weighted}{'.round()' if self.in_bytes else ''}  # weighted by alpha")
            after += [f"y = y{self._rounding(clamps=True)}"] if self.in_bytes else []
            colours = f"y[:, :-1] * {opaque} / y[:, -1:].where(y[:, -1:] != 0, {opaque})"
            after.append(f"y = torch.cat([{colours}, y[:, -1:]], 1){'.floor()' if self.in_bytes else ''}")
            is_rounded = False
        lines = [*before, *resize, *after, *self._finish(is_rounded)]
        if lines[0] == "y = x":
            target, _, value = lines[1].partition(" = ")
            lines = [f"{target} = " + re.sub(r"\by\b", "x", value), *lines[2:]]
        return f"{head}\n\ndef resize(x):\n{textwrap.indent(chr(10).join(lines), '    ')}\n    return y\n"

    def _rounding(self, clamps: bool) -> str:
        """Code that follows a float tensor."""
        clamp, step, code = self.recipe.clamp, 2 * self.fit.arithmetic.whole, ""
        if clamp and clamps:
            code = (
                ".clamp({:g}, {:g})".format(*clamp.limits).replace("inf", "torch.inf")
                if clamp.limits
                else ".clamp(x.min(), x.max())"
            )
        rule = {"": "add(0.5).floor()", "down": "floor()", "up": "ceil()", "toward zero": "trunc()"}[self.fit.bias]
        if step:
            code += f".{rule}" if step == 1 else f".div({step!r}).{rule}.mul({step!r})"
        return code

    def _finish(self, is_rounded: bool) -> list[str]:
        lines = []
        if not is_rounded and (code := self._rounding(clamps=True).replace("add(0.5).floor()", "round()")):
            lines.append(f"y = y{code}")
        if self.scaled:
            shape, (divisor, mean, std) = (-1, *[1] * len(self.size)), self.scaled
            code = f"y.float() / {divisor:g}" if divisor != 1 else "y.float()"
            for operator, numbers, neutral in (("-", mean, 0), ("/", std, 1)):
                if numbers != (neutral,):
                    operand = f"torch.tensor({list(numbers)}).view{shape}" if len(numbers) > 1 else repr(numbers[0])
                    code = f"{code if operator == '-' or mean == (0,) else f'({code})'} {operator} {operand}"
            lines.append(f"y = {code}")
        if self.dtype.is_floating_point or self.dtype == torch.bool:
            return lines if self.scaled and self.dtype == torch.float32 else [*lines, f"y = y.to({self.dtype})"]
        if is_rounded and not self.scaled and self.dtype == self.x.dtype:
            return lines
        info = torch.iinfo(self.dtype)
        fitted = ".long()" if self.recipe.overflow else f".clamp({info.min}, {info.max})" if info.bits < 32 else ""
        return [*lines, f"y = y{'.round()' if self.scaled else ''}{fitted}.to({self.dtype})"]

    def _passes(self, arguments: Any) -> list[str]:
        order = list(enumerate(self.recipe.axes, start=-len(self.size)))
        first_pass = self.first_pass or (self.recipe.clamp.between if self.recipe.clamp else "")
        if self.in_bytes and self.recipe.premultiplied:
            first_pass = first_pass or "width"
        lines = [] if self._only_copies and arguments != _lists else ["y = y.double()"]
        for count, (k, axis) in enumerate(order if first_pass == "height" else order[::-1]):
            if count and first_pass:
                lines.append(f"y = y{self._rounding(clamps=True)}")
            call = f"resample(y{'' if k == -1 else f'.transpose({k}, -1)'}, {arguments(axis)})"
            lines.append(f"y = {call}{'' if k == -1 else f'.transpose({k}, -1)'}")
        return lines

    def _arguments(self, axis: Axis) -> str:
        (n, m), step = axis.sizes, axis.grid[1]
        text = f"{m}, step={axis.step!r}" if axis.stretch != 1 else f"{m}, step={step.numerator} / {step.denominator}"
        if step * m == n and axis.stretch == 1:
            text = f"{m}, step={n} / {m}"
        if shift := axis.shift + (-(float(step) - 1) / 2 if axis.alignment.lone_pixel_at_zero and m == 1 else 0):
            text += f", shift={shift!r}"
        if self.fit.breaks_ties and axis.nudges:
            first = axis.crop.start if axis.crop and not axis.crop.before else 0
            for name, rows in (("down", axis.nudges.moves < 0), ("up", axis.nudges.moves > 0)):
                text += f", {name}={(first + np.flatnonzero(rows)).tolist()}" if rows.any() else ""
        return text

    def _resampler(self) -> str:
        """A function that resizes the last axis with explicit weights."""
        axis = self._axis
        centres = "(i + 0.5) * step - 0.5" if axis.alignment.centred else "i * step"
        if axis.filter.copies and axis.alignment.floors:
            centres += " - 0.5"
        shifted = any(a.shift or a.alignment.lone_pixel_at_zero for a in self.recipe.axes)
        parameters = ", shift=0" if shifted else ""
        lines = [
            "n = y.shape[-1]",
            "i = torch.arange(size, dtype=torch.float64)",
            f"centres = {centres}{' + shift' if shifted else ''}",
        ]
        if self._only_copies:
            lines.append("pixels = (centres + 0.5 + 1e-9).floor().long()  # a tie goes up")
            if self.fit.breaks_ties:
                parameters += ", down=[], up=[]"
                lines += ["pixels[down] -= 1  # but for these, where the coordinate rounded", "pixels[up] += 1"]
            return _function(parameters, [*lines, "return y[..., pixels.clamp(0, n - 1)]"])
        if axis.filter.jumps:
            lines[-1] += " + 1e-9  # a tie goes up"
        if self.fit.breaks_ties:
            parameters += ", down=[], up=[]"
            lines += ["centres[down] -= 1e-6 * (centres[down] + 1)", "centres[up] += 1e-6 * (centres[up] + 1)"]
        if axis.blurred:
            lines += _BLUR.format(fold=axis.border.code).splitlines()
        width = "max(step, 1)" if any(a.width > 1 for a in self.recipe.axes) else ""
        reach = "step / 2" if axis.filter.averages else f"{axis.filter.radius:g}{f' * {width}' if width else ''}"
        lines += [
            f"reach = int({reach}) + 1",
            "taps = centres.floor()[:, None] + torch.arange(-reach, reach + 2)",
            f"d = (taps - centres[:, None]){f' / {width}' if width else ''}",
            *(["t = d.abs()"] if re.search(r"\bt\b", axis.filter.code) else []),
            f"weights = {axis.filter.code}  # {axis.filter.words}",
        ]
        inside = "weights = weights * ((taps >= 0) & (taps < n))"
        normalise = "weights = weights / weights.sum(1, keepdim=True)"
        lines += (
            [inside, normalise]
            if axis.border.renormalises
            else [normalise, inside]
            if axis.border.drops
            else [normalise]
        )
        if axis.border.blanks:
            lines.append("weights[centres > n - 1] = 0")
        lines += [
            f"pixels = {axis.border.code}.long()  # it {axis.border.words}",
            "return sum(y[..., p] * w for p, w in zip(pixels.T, weights.T))",
        ]
        return _function(parameters, lines)


def _function(parameters: str, lines: list[str]) -> str:
    return f"def resample(y, size, step{parameters}):\n" + textwrap.indent("\n".join(lines), "    ")


_BLUR = """if step > 1:  # first, a Gaussian blur
    sigma = (step - 1) / 2
    offsets = torch.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    bell, taps = (-0.5 * (offsets.double() / sigma) ** 2).softmax(0), torch.arange(n) + offsets[:, None]
    y = sum(y[..., p] * w for p, w in zip({fold}, bell))"""
_FROM_LISTS = """def resample(y, pixels, weights):
    pixels, weights = torch.tensor(pixels), torch.tensor(weights, dtype=torch.float64)
    return sum(y[..., p] * w for p, w in zip(pixels.T, weights.T))"""


def _lists(axis: Axis) -> str:
    """The last resort, for weights that follow no short formula."""
    taps = reference.all_taps(axis)
    return f"{taps.pixel.tolist()}, {taps.weight.round(9).tolist()}"
