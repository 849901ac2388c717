"""Source for a recipe: a function `resize(x)` from N, C and the spatial axes to the same.

Each library gets a few candidates, the shortest first. Running them decides.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch

from ..._case.case import modes_for
from ..._case.tensors import dtype_name, shape_text
from ..._causes.fit import Fit, styled
from ..._recipes.prediction import blends
from ..._recipes.resampling import Resampling
from ..._referee import filters, reference
from ..._referee.definition import CORNERS, NO_OFFSET
from . import explicit
from .pair import Pair
from .scaling import Scaling
from .sizing import Rule

# The names of each filter in torch, in OpenCV and in Pillow.
_NAMES: dict[filters.Filter, tuple[str, str, str]] = {
    filters.NEAREST: ("nearest-exact", "NEAREST NEAREST_EXACT", "NEAREST"),
    filters.LINEAR: ("linear", "LINEAR LINEAR_EXACT", "BILINEAR"),
    filters.Cubic(-0.75): ("bicubic", "CUBIC", ""),
    filters.Cubic(-0.5): ("bicubic", "", "BICUBIC"),
    filters.Lanczos(3): ("lanczos", "", "LANCZOS"),
    filters.Lanczos(4): ("", "LANCZOS4", ""),
    filters.Hamming(): ("", "", "HAMMING"),
    filters.POOL: ("area", "AREA", "BOX"),
    filters.Box(): ("area", "", "BOX"),
    filters.Overlap(): ("area", "AREA", ""),
    filters.TwoTap(): ("area", "AREA", ""),
}
_IMPORTS = {
    "math.": "import math",
    "cv2.": "import cv2",
    "np.": "import numpy as np",
    "": "import torch",
    "F.": "import torch.nn.functional as F",
    "Image.": "from PIL import Image",
}
_LARGEST_LITERAL = 200_000  # weights
_ROUNDINGS = {"down": "floor()", "up": "ceil()", "toward zero": "trunc()"}


class Candidate(NamedTuple):
    source: str
    name: str = ""  # of another library's call, as people know it
    keywords: dict[str, Any] | None = None


class Writer:
    """Code for a fit of the pair's output. With no `rule`, it is for an input of the pair's size."""

    def __init__(self, fit: Fit, scaled: Scaling | None, rule: Rule | None, pair: Pair) -> None:
        self.fit, self.scaled, self.rule, self.pair = fit, scaled, rule, pair
        self.recipe, self.axes, self.x = fit.recipe, fit.recipe.axes, pair.x
        self.dtype = torch.from_numpy(pair.subject.own.output[:0]).dtype
        self.size, self.pads = tuple(axis.sizes[1] for axis in self.axes), fit.recipe.pads
        self.mode, self.flags, self.resampling = _NAMES.get(self.axes[0].filter, ("", "", ""))
        self.alpha = self.recipe.effect("alpha")
        self.in_bytes = self.x.dtype == torch.uint8 and fit.arithmetic.whole == 0.5 and not fit.bias
        clamp = self.recipe.effect("clamp")
        self.first_pass = (
            fit.first_pass or (clamp and clamp.first_pass) or ("width" if self.in_bytes and self.alpha else "")
        )

    def torch_calls(self) -> Iterator[Candidate]:
        # A faint alpha magnifies a difference of one level, so in 8 bits only the very same weights will do.
        keywords = self._keywords()
        if keywords and not (self.in_bytes and self.alpha):
            variables = {"size": "size", "scale_factor": "scale"} if self.rule else {"size": "size"}
            arguments = ", ".join(f"{name}={variables.get(name, repr(value))}" for name, value in keywords.items())
            if self.in_bytes and (self.first_pass or self.recipe.copies):
                yield Candidate(self._source([f"y = F.interpolate(y, {arguments})"], is_rounded=True), "", keywords)
            yield Candidate(self._source([f"y = F.interpolate(y.float(), {arguments})"]), "", keywords)
        first = self.axes[0]
        styles = {styled(first, axis).but(flip="", stretch=1, shift=0) for axis in self.axes}
        if len(styles) == 1 and not first.weights:
            lines = self._passes(partial(explicit.arguments, self.rule))
            yield Candidate(self._source(lines, explicit.by_formula(first), is_rounded=self.recipe.copies))
        if not self.rule and sum(reference.all_taps(axis).weight.size for axis in self.axes) <= _LARGEST_LITERAL:
            lines = self._passes(lambda k, _: f"*TAPS[{k}]")
            if self.pads:
                lines = ["y = y.double() - FILL  # so that a row with no weights gives the fill", *lines, "y += FILL"]
            yield Candidate(self._source(lines, explicit.by_lists(self.axes), is_placed=True))

    def library_calls(self) -> Iterator[tuple[str, list[Candidate]]]:
        """For OpenCV and for Pillow, which take one image."""
        if self.x.ndim != 4 or len(self.x) != 1:
            return
        planes, calls = "y[0]" if self.in_bytes else "y[0].float()", []
        for flag in self.flags.split():
            lines = [
                f"image = {planes}.permute(1, 2, 0).contiguous().numpy()",
                f"image = cv2.resize(image, size[::-1], interpolation=cv2.INTER_{flag})",
                "y = torch.from_numpy(image).reshape(*size, -1).permute(2, 0, 1)[None]",
            ]
            calls.append(Candidate(self._source(lines, is_rounded=self.in_bytes), f"cv2.resize with INTER_{flag}"))
        yield "opencv", calls
        resize = f"resize(size[::-1], Image.Resampling.{self.resampling})"
        is_whole = self.in_bytes and bool((self.x.shape[1] == 3 and not blends(self.recipe.channels)) or self.alpha)
        if is_whole:
            lines = [
                f"image = Image.fromarray(y[0].permute(1, 2, 0).contiguous().numpy()).{resize}",
                "y = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None]",
            ]
        else:
            lines = [
                f"planes = {planes}.contiguous().numpy()",
                f"y = torch.from_numpy(np.stack([Image.fromarray(plane).{resize} for plane in planes]))[None]",
            ]
        if self.resampling:
            source = self._source(lines, is_rounded=self.in_bytes, does_alpha=is_whole)
            yield "pillow", [Candidate(source, f"Pillow's {self.resampling}")]

    def _from_last(self) -> list[tuple[int, Any]]:
        """The axes, each after its negative index."""
        return list(enumerate(self.axes, -len(self.axes)))

    def _keywords(self) -> dict[str, Any] | None:
        axis, modes, mode = self.axes[0], modes_for(len(self.axes)), self.mode
        mode = (
            modes[2] if mode == "linear" else "nearest" if self.recipe.copies and axis.alignment == NO_OFFSET else mode
        )
        if mode not in modes or axis.blurred or any(a.shift for a in self.axes):
            return None
        keywords: dict[str, Any] = {"size": self.size, "mode": mode}
        if any(a.stretch != 1 for a in self.axes) or (self.rule and self.rule.by_scale):
            keywords = {"scale_factor": tuple(float(f"{1 / a.step:.12g}") for a in self.axes), "mode": mode}
        if axis.alignment == CORNERS and axis.filter.widens:
            keywords["align_corners"] = True
        if (axis.antialias and axis.filter.widens) or axis.filter in (filters.Cubic(-0.5), filters.Lanczos(3)):
            keywords["antialias"] = True
        return keywords

    def _passes(self, arguments: Callable[[int, Resampling], str]) -> list[str]:
        """A call of `resample` for each axis, with any rounding between them."""
        order, lines = self._from_last(), list[str]()
        for k, axis in order if self.first_pass == "height" else order[::-1]:
            if lines and self.first_pass:
                lines.append(f"y = y{self._rounding()}")
            turn = "" if k == -1 else f".transpose({k}, -1)"
            lines.append(f"y = resample(y{turn}, {arguments(k, axis)}){turn}")
        return lines

    def _source(
        self,
        resize: list[str],
        head: str = "",
        is_rounded: bool = False,
        is_placed: bool = False,
        does_alpha: bool = False,
    ) -> str:
        """The lines of the resize, with whatever comes before and after them and they do not do themselves.

        Lines that are `is_placed` do any flip, crop and pad.
        """
        before = ["y = x.byte()" if self.in_bytes and self.pair.held_as != torch.uint8 else "y = x"]
        after = []
        if not self.recipe.mixes_last:
            before += self._mixes()
        if self.recipe.transposed:
            before.append("y = y.transpose(-1, -2)")
        if not is_placed:
            before += [*self._flip("input"), *self._sizes(), *self._window(before=True)]
        if self.alpha and not does_alpha:
            opaque, is_rounded = f"{self.alpha.opaque:g}", False
            weighted = f"torch.cat([y[:, :-1] * (y[:, -1:] / {opaque}), y[:, -1:]], 1)"
            divided = f"torch.cat([y[:, :-1] * {opaque} / y[:, -1:].where(y[:, -1:] != 0, {opaque}), y[:, -1:]], 1)"
            before.append(f"y = {weighted}{'.round()' if self.in_bytes else ''}  # weighted by alpha")
            after += [f"y = y{self._rounding()}", f"y = {divided}.floor()"] if self.in_bytes else [f"y = {divided}"]
        if not is_rounded and self._rounding():
            after.append(f"y = y{self._rounding(nearest='round()')}")
        if self.recipe.mixes_last:
            after += self._mixes()
        if not is_placed:
            after += [*self._window(before=False), *self._flip("output")]
        body = "\n".join([*before, *resize, *after, *self._finish(is_rounded), "return y"])
        function = explicit.function("resize(x)", [*self._preamble(is_placed), body])
        code = "\n\n\n".join(filter(None, [self._constants(), head, function]))
        return "\n".join(line for name, line in _IMPORTS.items() if name in code) + f"\n\n{code}\n"

    def _constants(self) -> str:
        _, mean, std = self.scaled or Scaling()
        named = {"MEAN": mean != (0,) and mean, "STD": std != (1,) and std, "FILL": self.pads and self.recipe.fill}
        shape, lines = (-1, *[1] * len(self.axes)), []
        for name, numbers in named.items():
            if numbers:
                value = f"torch.tensor({list(numbers)}).view{shape}" if len(numbers) > 1 else f"{numbers[0]:.15g}"
                lines.append(f"{name} = {value}")
        for name, mix in (("ITEMS", self.recipe.items), ("CHANNELS", self.recipe.channels)):
            if mix and blends(mix):
                lines.append(f"{name} = torch.tensor({mix.values.tolist()})  # out × in")
        return "\n".join(lines)

    def _preamble(self, is_placed: bool) -> list[str]:
        """What it takes, and what it does about an input of another size."""
        x, sizes = self.x, tuple(self.x.shape[2:])
        axes = ("L", "H×W", "D×H×W")[len(sizes) - 1]
        order = ", with the channels in the order of the given input (RGB for a file)" if x.shape[1] in (3, 4) else ""
        kind = dtype_name(self.pair.held_as)
        if self.in_bytes and self.pair.held_as != torch.uint8:
            kind += " with whole values from 0 to 255"
        lines = [f'"""x is N×C×{axes} {kind}, C = {x.shape[1]}{order}."""']
        checked = f"This was checked only for an input of {shape_text(sizes)}"
        if self.rule:
            return lines
        if self.pair.subject.ask or is_placed or any(axis.window for axis in self.axes):
            return [
                *lines,
                f"if x.shape[2:] != {sizes}:",
                f'    raise ValueError(f"{checked}, not {{[*x.shape[2:]]}}.")',
            ]
        return [*lines, f"# {checked}.", "# At another size, the original may choose another output size."]

    def _mixes(self) -> list[str]:
        lines = []
        for dim, (name, mix) in enumerate((("ITEMS", self.recipe.items), ("CHANNELS", self.recipe.channels))):
            if mix and blends(mix):
                back = ".round().clamp(0, 255).byte()" if self.in_bytes and mix.values.min() >= 0 else ""
                lines.append(f"y = (y.float().movedim({dim}, -1) @ {name}.T).movedim(-1, {dim}){back}")
            elif mix:
                sources = mix.values.argmax(axis=1).tolist()
                lines.append(f"y = y[{':, ' * dim}{sources}]  # the order of the {name.lower()}")
        return lines

    def _flip(self, side: str) -> list[str]:
        dims = [k for k, axis in self._from_last() if axis.flip == side]
        return [f"y = y.flip({dims})"] if dims else []

    def _sizes(self) -> list[str]:
        if not self.rule:
            return [f"size = {self.size}"]
        lines = [f"# It {self.rule.words}.", f"size = {self.rule.size}"]
        if self.rule.scale:
            lines.insert(1, f"scale = {self.rule.scale}")
        if self.rule.only_shrinks:
            lines += ["if h < size[0] or w < size[1]:", '    raise ValueError("The original enlarges in another way.")']
        return ["h, w = y.shape[-2:]", *lines]

    def _window(self, before: bool) -> list[str]:
        """A crop or a pad. F.pad takes its margins from the last axis back, and crops by negative ones."""
        is_here = [bool(axis.window and axis.window.before == before) for axis in self.axes]
        if not any(is_here):
            return []
        margins = str([-n if is_here[k] else 0 for k, axis in self._from_last()[::-1] for n in axis.margins])
        lines, note = [], "" if self.pads else "  # a crop"
        if self.rule:
            larger, smaller = ("frame", "y.shape[-2:]") if self.pads else ("y.shape[-2:]", "frame")
            lines = [
                f"frame = {self.rule.frame}",
                f"spares = [a - b for a, b in zip({larger}, {smaller})]",
                f"top, left = [{self.rule.start} for spare in spares]",
            ]
            if not self.pads:
                return [*lines, "y = y[..., top : top + frame[0], left : left + frame[1]]"]
            margins = "[left, spares[1] - left, top, spares[0] - top]"
        if self.pads and not (self._has_whole_fill() and len(self.recipe.fill) == 1):
            padded = f"F.pad(y.float() - FILL, {margins}) + FILL"
            return [*lines, f"y = ({padded}).byte()" if self.in_bytes and self._has_whole_fill() else f"y = {padded}"]
        return [*lines, f"y = F.pad(y, {margins}{', value=FILL' if self.pads else ''}){note}"]

    def _has_whole_fill(self) -> bool:
        return all(value in range(256) for value in self.recipe.fill)

    def _rounding(self, nearest: str = "add(0.5).floor()") -> str:
        """Code that follows a float tensor."""
        step, rule = 2 * self.fit.arithmetic.whole, _ROUNDINGS.get(self.fit.bias, nearest)
        code = "".join(effect.code for effect in self.recipe.effects)
        return code + (f".{rule}" if step == 1 else f".div({step!r}).{rule}.mul({step!r})") if step else code

    def _finish(self, is_rounded: bool) -> list[str]:
        """The gain, and the output's dtype."""
        code = "y"
        if self.scaled:
            divisor, mean, std = self.scaled
            code = "y.float()" if divisor == 1 else f"y.float() / {divisor:.15g}"
            code = code if mean == (0,) else f"{code} - MEAN"
            code = code if std == (1,) else f"({code}) / STD"
        lines = [f"y = {code}"] if self.scaled else []
        is_whole = not self.scaled and self._has_whole_fill() and self.fit.arithmetic.whole == 0.5
        keeps_dtype = is_rounded and is_whole and (self.in_bytes or self.x.dtype == self.pair.held_as)
        if self.dtype == (torch.float32 if self.scaled else self.x.dtype if keeps_dtype else None):
            return lines
        if self.dtype.is_floating_point or self.dtype == torch.bool:
            return [*lines, f"y = y.to({self.dtype})"]
        info = torch.iinfo(self.dtype)
        saturated = f".clamp({info.min}, {info.max})" if info.bits < 32 else ""
        fitted = ".long()" if self.recipe.effect("overflow") else saturated
        return [*lines, f"y = y{'' if is_whole else '.double().round()'}{fitted}.to({self.dtype})"]
