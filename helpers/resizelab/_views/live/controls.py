"""The explorer's controls: they hold a call, and never offer one that torch's signature forbids."""

import ast
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as w
import torch

from ..._case.case import (
    DTYPES,
    GRAD_MODES,
    WITH_ANTIALIAS,
    WITHOUT_CORNERS,
    Case,
    check_runnable,
    modes_for,
    options_of,
)
from ..._case.images import find_path, load_image
from ..._case.patterns import PATTERNS, PHOTO_CREDIT, pattern
from ..._case.presets import PRESETS
from ..._case.tensors import LAYOUTS, converted, dtype_name, exact_copy, with_layout
from ..._case.typed import parse_scale, parse_size
from ..._runners.runner import Settings
from ..._torch.compiling import registered_backends
from ..._workers.settings import with_backend
from .copied import case_code
from .upload import Upload, path_code

AS_GIVEN, YOURS = "as given", "your tensor"


class Source(NamedTuple):
    """An entry of the image menu. Only the chosen one is held in memory."""

    load: Callable[[], torch.Tensor]
    code: str
    case: Case | None = None  # the call that comes with it


def _typed(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _meaning(case: Case) -> dict[str, Any]:
    return options_of(case) | {"align_corners": bool(case.align_corners)}


def _devices() -> list[str]:
    kind = torch.accelerator.current_accelerator(check_available=True)
    return ["cpu", *(f"{kind.type}:{k}" for k in range(torch.accelerator.device_count()))] if kind else ["cpu"]


def _sized(kind: Any, label: str, width: int, tooltip: str = "", **more: Any) -> Any:
    control = kind(description=label, style={"description_width": "initial"}, layout={"width": f"{width}px"}, **more)
    control.tooltip = tooltip  # ipywidgets 7 has none, and ignores it
    return control


_menu = partial(_sized, w.Dropdown)
_box = partial(_sized, w.Checkbox, indent=False)
_field = partial(_sized, w.Text, continuous_update=False)


class Controls(w.VBox):
    """Calls `changed` once for each thing that the user does, and `refused` with the cause if that will not do."""

    def __init__(
        self,
        cases: Case | Mapping[str, Case] | None,
        settings: Settings,
        changed: Callable[[], None],
        refused: Callable[[str], None],
        compiles: bool = True,
    ) -> None:
        self._settings, self._changed, self._refused, self._quiet = settings, changed, refused, False
        self._sources = {name: Source(preset.tensor, preset.source) for name, preset in PRESETS.items()}
        self._loaded: tuple[str, torch.Tensor] | None = None
        compiler = settings.compiler
        backends = list(dict.fromkeys([*registered_backends(), compiler.backend]))
        self.image = _menu("image", 176, f"The photo: {PHOTO_CREDIT}", options=[*PATTERNS, *PRESETS])
        self.mode = _menu("mode", 156, options=modes_for(2), value="bicubic")
        self.backend = _menu("backend", 172, options=backends, value=compiler.backend)
        self.by = _menu("", 68, "Resize to a size, or by a scale_factor", options=["size", "scale"])
        self.amount = _field("", 92, "Height×width, or one number for every axis", value="225x224")
        self.align_corners, self.antialias = _box("align_corners", 125), _box("antialias", 95)
        self.recompute = _menu("recompute_scale_factor", 240, options=["None", "False", "True"])
        self.requires_grad, self.dynamic = _box("requires_grad", 125), _box("dynamic shapes", 135)
        self.dtype = _menu("dtype", 145, options=[AS_GIVEN, *DTYPES], value="float32")
        self.memory = _menu("memory format", 320, options=[AS_GIVEN, *LAYOUTS])
        self.device = _menu("device", 135, options=_devices())
        self.grad_mode = _menu("grad mode", 180, options=list(GRAD_MODES))
        self.shape = _field("pattern size", 190, "One, two or three axes: 64, 500x400 or 8x32x32", value="500x400")
        self.path = _field("path", 300, "An image, .npy or .pt file on the kernel's machine", placeholder="~/photo.jpg")
        self.options = _field("Inductor options", 290, "A dict", placeholder="{'cpp.simdlen': 1}")
        self.more = w.ToggleButton(description="More", tooltip="The other options", layout={"width": "56px"})
        self.upload = Upload(
            self._open, refused, 80, label="Upload…", tip="Choose an image, or drop one here", drops=True
        )
        front = [self.image, self.upload, self.mode, *([self.backend] if compiles else []), self.by, self.amount]
        back = [self.align_corners, self.antialias, self.recompute, self.requires_grad, self.dtype, self.memory]
        back += [
            self.device,
            self.grad_mode,
            self.shape,
            self.path,
            *([self.dynamic, self.options] if compiles else []),
        ]
        self._defaults = {control: control.value for control in back}
        self.dynamic.value, self.options.value = compiler.dynamic, repr(compiler.options) if compiler.options else ""
        super().__init__([w.HBox(row, layout={"flex_flow": "row wrap"}) for row in ([*front, self.more], back)])
        self.more.observe(lambda _: self._reveal(), "value")
        for control in (control for control in [*front, *back] if control is not self.upload):
            control.observe(self._on_change, "value")
        with self._quietly():
            if isinstance(cases, Case):
                self.adopt(cases, YOURS, "case.input  # the case that you gave")
            elif cases:
                for name, case in cases.items():
                    self.adopt(
                        case,
                        f"{name} (yours)" if name in (*PATTERNS, *PRESETS) else str(name),
                        f"cases[{name!r}].input",
                    )
                self.image.value = self.image.options[len(PATTERNS) + len(PRESETS)]
                self._set_call(next(iter(cases.values())))
            self._constrain()

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before
            self._reveal()

    def _reveal(self) -> None:
        """Whatever is not at its default stays in sight, so that no setting acts unseen."""
        for control, default in self._defaults.items():
            is_idle = control is self.path or control.disabled and control is not self.antialias
            is_default = control.value == default or is_idle
            if control is self.dtype and control.value == AS_GIVEN and self._loaded:
                is_default = dtype_name(self._loaded[1].dtype) == default
            control.layout.display = None if self.more.value or not is_default else "none"

    def _on_change(self, change: Any) -> None:
        if self._quiet:
            return
        control = change.owner
        try:
            if control is self.path:
                return self._open(self.path.value) if self.path.value.strip() else None
            with self._quietly():
                if control is self.image and (preset := PRESETS.get(change.new)):
                    self._set_call(Case(self._source()[0], **preset.call))
                    self.dynamic.value = preset.dynamic
                elif control is self.image and change.new in self._sources and (case := self._sources[change.new].case):
                    self._set_call(case)
                elif control is self.by:
                    self.amount.value = "0.5" if change.new == "scale" else "224"
                elif control is self.mode and change.old == "lanczos":
                    self.antialias.value = False
                self._constrain()
        except ValueError as error:
            return self._refused(str(error))
        self._changed()

    def _open(self, path: str | Path) -> None:
        tensor, found = load_image(path), find_path(path).resolve()
        source, label = Source(partial(load_image, found), f"rl.load_image({path_code(found)})"), f"file: {found.name}"
        if label in self._sources and self._sources[label].code != source.code:
            label = f"file: {found}"
        with self._quietly():
            self._offer(label, source)
            self._loaded = source.code, tensor
            self._constrain()
        self._changed()

    def _offer(self, label: str, source: Source) -> None:
        self._sources[label], self._loaded = source, None
        self.image.options = [*PATTERNS, *self._sources]
        self.image.value = label

    def adopt(self, case: Case, label: str, code: str) -> None:
        """Put a case in the menu, and set every control to it. `code` makes its input."""
        with self._quietly():
            self._offer(label, Source(lambda: case.input, code, case))
            self._set_call(case)
            self._constrain()

    def adopt_from(self, other: "Controls") -> None:
        self.adopt(other.read()[0], "the explorer's", "\n".join(other.input()[1]).removeprefix("x = "))

    def set_mode(self, mode: str) -> None:
        with self._quietly():
            self.mode.value = mode
            self._constrain()

    def resize_to(self, size: tuple[int, ...]) -> None:
        with self._quietly():
            if self.read()[0].output_size != size:
                self.by.value, self.amount.value = "size", _typed(size)
                self._constrain()
        self._changed()

    def _set_call(self, case: Case) -> None:
        self.mode.options = modes_for(case.input.ndim - 2)
        self.mode.value, self.by.value = case.mode, "scale" if case.size is None else "size"
        self.amount.value = _typed(case.size or case.scale_factor)
        self.align_corners.value, self.antialias.value = bool(case.align_corners), case.antialias
        self.recompute.value, self.grad_mode.value = str(case.recompute_scale_factor), case.grad_mode
        self.dtype.value = self.memory.value = AS_GIVEN
        self.device.options = list(dict.fromkeys([*self.device.options, str(case.input.device)]))
        self.device.value, self.requires_grad.value = str(case.input.device), case.requires_grad

    def _source(self) -> tuple[torch.Tensor, str]:
        name = self.image.value
        if name in PATTERNS:
            size = None if name == "photo" else parse_size(self.shape.value, "pattern size")
            arguments = (name,) if size is None else (name, size if isinstance(size, tuple) else (size,))
            source = Source(partial(pattern, *arguments), f"rl.pattern({', '.join(map(repr, arguments))})")
        else:
            source = self._sources[name]
        if not self._loaded or self._loaded[0] != source.code:
            self._loaded = source.code, source.load()
        return self._loaded[1], source.code

    def _constrain(self) -> None:
        self.shape.disabled = self.image.value not in PATTERNS[1:]  # first, as it may be the field at fault
        self.options.disabled = self.backend.value != "inductor"
        x, _ = self._source()
        modes, mode = modes_for(x.ndim - 2), self.mode.value
        if tuple(self.mode.options) != modes:  # another number of axes
            self.mode.options = modes
            self.mode.value = mode = mode if mode in modes else modes[2]
            with contextlib.suppress(ValueError):
                amount = (parse_size if self.by.value == "size" else parse_scale)(self.amount.value)
                if isinstance(amount, tuple):
                    depth = x.shape[2] if self.by.value == "size" else 1.0
                    self.amount.value = _typed((depth, *amount)[2 - x.ndim :])
        floating = x.is_floating_point() if self.dtype.value == AS_GIVEN else self.dtype.value != "uint8"
        forbidden = [  # each control, whether it is forbidden, and its value then
            (self.align_corners, mode in (*WITHOUT_CORNERS, "lanczos"), False),
            (self.antialias, mode not in WITH_ANTIALIAS or mode == "lanczos", mode == "lanczos"),
            (self.recompute, self.by.value == "size", "None"),
            (self.requires_grad, not floating, False),
        ]
        for control, disabled, value in forbidden:
            control.disabled = disabled
            control.value = value if disabled else control.value

    def input(self) -> tuple[torch.Tensor, list[str]]:
        """The tensor, and lines of Python that make it."""
        x, code = self._source()
        lines = [f"x = {code}"]
        if self.dtype.value not in (AS_GIVEN, dtype_name(x.dtype)):
            rounds = ".double().nan_to_num().round().clamp(0, 255)" if self.dtype.value == "uint8" else ""
            x = converted(x, getattr(torch, self.dtype.value))
            lines.append(f"x = x{rounds}.to({x.dtype})")
        if self.memory.value != AS_GIVEN:
            x = with_layout(x, self.memory.value)
            packed = ".clone(memory_format=torch.contiguous_format)"
            packed = packed if self.memory.value == LAYOUTS[0] else f".movedim(1, -1){packed}.movedim(-1, 1)"
            lines.append(
                f"x = x{packed}{'[0][None]' if self.memory.value == LAYOUTS[2] else ''}  # {self.memory.value}"
            )
        if str(x.device) != self.device.value:
            try:
                x = exact_copy(x, device=self.device.value)
            except (TypeError, RuntimeError) as error:  # as for float64 on MPS
                raise ValueError(f"The device {self.device.value} cannot take this input: {error}") from None
            lines.append(f"x = x.to({self.device.value!r})")
        return x, lines

    def read(self) -> tuple[Case, str]:
        """The call that the controls hold, and Python that repeats it. ValueError says what is wrong."""
        (x, lines), amount = self.input(), self.amount.value
        case = Case(
            x,
            **{"size": parse_size(amount)} if self.by.value == "size" else {"scale_factor": parse_scale(amount)},
            mode=self.mode.value,
            align_corners=self.align_corners.value or None,
            recompute_scale_factor=ast.literal_eval(self.recompute.value),
            antialias=self.antialias.value,
            grad_mode=self.grad_mode.value,
            requires_grad=self.requires_grad.value,
        )
        check_runnable(case)
        given = self._sources[self.image.value].case if self.image.value in self._sources else None
        if given and given.input is x and _meaning(given) == _meaning(case):
            case = given
        return case, case_code(lines, case)

    def settings(self) -> Settings:
        compiler = replace(with_backend(self._settings.compiler, self.backend.value), dynamic=self.dynamic.value)
        if self.options.disabled:
            return self._settings.with_compiler(compiler)
        with contextlib.suppress(ValueError, SyntaxError):
            if isinstance(options := ast.literal_eval(self.options.value.strip() or "{}"), dict):
                return self._settings.with_compiler(replace(compiler, options=options))
        raise ValueError("Inductor options must be a Python dict, such as {'cpp.simdlen': 1}.")
