"""The explorer's controls: they hold a call, and never offer one that torch's signature forbids."""

import ast
import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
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
    arguments_text,
    check_runnable,
    keywords_text,
    modes_for,
)
from ..._case.images import find_path, load_image
from ..._case.patterns import PATTERNS, PHOTO_CREDIT, pattern
from ..._case.presets import PRESETS
from ..._case.tensors import LAYOUTS, dtype_name, exact_copy, with_dtype, with_layout
from ..._case.typed import parse_scale, parse_size
from ..._runners.catalogue import BUILT_IN_NAMES
from ..._runners.runner import Settings
from ..._torch.compiling import registered_backends
from ..._workers.settings import with_backend
from .upload import Upload

AS_GIVEN, YOURS = "as given", "your tensor"


class Source(NamedTuple):
    tensor: torch.Tensor
    code: str


def _typed(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


class Controls(w.VBox):
    """Calls `changed` once for each thing that the user does, and `refused` with the cause if a file will not do."""

    def __init__(self, settings: Settings, changed: Callable[[], None], refused: Callable[[str], None]) -> None:
        def sized(kind: Any, label: str, width: int, tooltip: str = "", **more: Any) -> Any:
            style = {"description_width": "initial"}
            return kind(description=label, tooltip=tooltip, style=style, layout={"width": f"{width}px"}, **more)

        def box(label: str, width: int) -> w.Checkbox:
            return sized(w.Checkbox, label, width, indent=False)

        def field(label: str, width: int, tooltip: str, **more: Any) -> w.Text:
            return sized(w.Text, label, width, tooltip, continuous_update=False, **more)

        self._settings, self._changed, self._refused, self._quiet = settings, changed, refused, False
        self._sources: dict[str, Source] = {}
        self._pattern: tuple[Any, Source] | None = None
        backends = list(dict.fromkeys([*registered_backends(), settings.compiler.backend]))
        devices = ["cpu", *(f"cuda:{k}" for k in range(torch.cuda.device_count()))]
        self.image = sized(w.Dropdown, "image", 176, f"The photo: {PHOTO_CREDIT}", options=[*PATTERNS, *PRESETS])
        self.mode = sized(w.Dropdown, "mode", 156, options=modes_for(2), value="bicubic")
        self.backend = sized(w.Dropdown, "backend", 172, options=backends, value=settings.compiler.backend)
        self.by = sized(w.Dropdown, "", 68, "Resize to a size, or by a scale_factor", options=["size", "scale"])
        self.amount = field("", 92, "Height×width, or one number for every axis", value="225x224")
        self.align_corners, self.antialias = box("align_corners", 125), box("antialias", 95)
        self.recompute = sized(
            w.Dropdown, "recompute_scale_factor", 240, options=[(str(v), str(v)) for v in (None, False, True)]
        )
        self.requires_grad, self.dynamic = box("requires_grad", 125), box("dynamic shapes", 135)
        self.dtype = sized(w.Dropdown, "dtype", 145, options=[AS_GIVEN, *DTYPES], value="float32")
        self.memory = sized(w.Dropdown, "memory format", 320, options=[AS_GIVEN, *LAYOUTS])
        self.device = sized(w.Dropdown, "device", 135, options=devices)
        self.grad_mode = sized(w.Dropdown, "grad mode", 180, options=list(GRAD_MODES))
        self.shape = field("pattern size", 190, "One, two or three axes: 64, 500x400 or 8x32x32", value="500x400")
        self.path = field("path", 300, "An image, .npy or .pt file on the kernel's machine", placeholder="~/photo.jpg")
        self.options = field("Inductor options", 290, "A dict", placeholder="{'cpp.simdlen': 1}")
        compiler = settings.compiler
        self.dynamic.value, self.options.value = compiler.dynamic, repr(compiler.options) if compiler.options else ""
        self.more = w.ToggleButton(description="More", tooltip="The other options", layout={"width": "56px"})
        front = [self.image, Upload(self._open, refused), self.mode, self.backend, self.by, self.amount]
        back = [self.align_corners, self.antialias, self.recompute, self.dynamic, self.requires_grad, self.dtype]
        back += [self.memory, self.device, self.grad_mode, self.shape, self.path, self.options]
        hidden = w.HBox(back, layout={"flex_flow": "row wrap", "display": "none"})
        super().__init__([w.HBox([*front, self.more], layout={"flex_flow": "row wrap"}), hidden])
        self.more.observe(lambda change: setattr(hidden.layout, "display", "flex" if change.new else "none"), "value")
        for control in [*front, *back]:
            if control.has_trait("value"):
                control.observe(self._on_change, "value")
        with self._quietly():
            self._constrain()

    @contextlib.contextmanager
    def _quietly(self) -> Iterator[None]:
        before, self._quiet = self._quiet, True
        try:
            yield
        finally:
            self._quiet = before

    def _on_change(self, change: Any) -> None:
        if self._quiet:
            return
        control = change.owner
        if control is self.path:
            return self._open(self.path.value) if self.path.value.strip() else None
        try:
            with self._quietly():
                if control is self.image and (preset := PRESETS.get(change.new)):
                    self.adopt(Case(preset.tensor(), **preset.call), change.new, preset.source)
                    self.dynamic.value = preset.dynamic
                elif control is self.by:
                    self.amount.value = "0.5" if change.new == "scale" else "224"
                elif control is self.mode and change.old == "lanczos":
                    self.antialias.value = False
                self._constrain()
        except ValueError as error:
            return self._refused(str(error))
        self._changed()

    def _open(self, path: str | Path) -> None:
        try:
            tensor, found = load_image(path), find_path(path)
            with self._quietly():
                self._offer(f"file: {found.name}", Source(tensor, f"rl.load_image({str(found)!r})"))
                self._constrain()
        except ValueError as error:
            return self._refused(str(error))
        self._changed()

    def _offer(self, label: str, source: Source) -> None:
        """Only the newest file stays in memory, beside the user's tensor."""
        kept = {name: old for name, old in self._sources.items() if name == YOURS}
        self._sources = kept | {label: source}
        self.image.options = list(dict.fromkeys([*PATTERNS, *PRESETS, *self._sources]))
        self.image.value = label

    def adopt(self, case: Case, label: str = YOURS, code: str = "case.input  # the case given to explore") -> None:
        """Set every control to this case."""
        with self._quietly():
            self._offer(label, Source(case.input, code))
            self.mode.options = modes_for(case.input.ndim - 2)
            self.mode.value, self.by.value = case.mode, "scale" if case.size is None else "size"
            self.amount.value = _typed(case.size or case.scale_factor)
            self.align_corners.value, self.antialias.value = bool(case.align_corners), case.antialias
            self.recompute.value, self.grad_mode.value = str(case.recompute_scale_factor), case.grad_mode
            self.dtype.value = self.memory.value = AS_GIVEN
            self.device.options = list(dict.fromkeys([*self.device.options, str(case.input.device)]))
            self.device.value, self.requires_grad.value = str(case.input.device), case.requires_grad
            self._constrain()

    def _source(self) -> Source:
        name = self.image.value
        if name not in PATTERNS:
            return self._sources[name]
        size = None if name == "photo" else parse_size(self.shape.value)
        arguments = (name,) if size is None else (name, size if isinstance(size, tuple) else (size,))
        if not self._pattern or self._pattern[0] != arguments:
            self._pattern = arguments, Source(pattern(*arguments), f"rl.pattern({', '.join(map(repr, arguments))})")
        return self._pattern[1]

    def _constrain(self) -> None:
        x = self._source().tensor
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
            (self.options, self.backend.value != "inductor", self.options.value),
            (self.shape, self.image.value not in PATTERNS[1:], self.shape.value),
        ]
        for control, disabled, value in forbidden:
            control.disabled = disabled
            control.value = value if disabled else control.value

    def read(self) -> tuple[Case, Settings, str]:
        """The call that the controls hold, and Python that repeats it. ValueError says what is wrong."""
        x, code = self._source()
        lines = [f"x = {code}"]
        if self.dtype.value not in (AS_GIVEN, dtype_name(x.dtype)):
            rounds = ".double().nan_to_num().round().clamp(0, 255)" * (self.dtype.value == "uint8")
            x = with_dtype(x, getattr(torch, self.dtype.value))
            lines.append(f"x = x{rounds}.to({x.dtype})")
        if self.memory.value != AS_GIVEN:
            x = with_layout(x, self.memory.value)
            packed = ".clone(memory_format=torch.contiguous_format)"
            packed = packed if self.memory.value == LAYOUTS[0] else f".movedim(1, -1){packed}.movedim(-1, 1)"
            lines.append(f"x = x{packed}{'[0][None]' * (self.memory.value == LAYOUTS[2])}  # {self.memory.value}")
        if str(x.device) != self.device.value:
            x = exact_copy(x, device=self.device.value)
            lines.append(f"x = x.to({self.device.value!r})")
        amount = self.amount.value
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
        compiler = with_backend(self._settings.compiler, self.backend.value)
        settings = self._settings.with_compiler(replace(compiler, dynamic=self.dynamic.value, options=self._options()))
        return case, settings, _python(lines, case, settings)

    def _options(self) -> dict[str, Any]:
        if self.options.disabled:
            return with_backend(self._settings.compiler, self.backend.value).options
        with contextlib.suppress(ValueError, SyntaxError):
            if isinstance(options := ast.literal_eval(self.options.value.strip() or "{}"), dict):
                return options
        raise ValueError("Inductor options must be a Python dict, such as {'cpp.simdlen': 1}.")


def _python(lines: list[str], case: Case, settings: Settings) -> str:
    builtin = [name for name in settings.runners if name in BUILT_IN_NAMES]
    keywords: dict[str, Any] = {"runners": builtin} if len(builtin) < len(BUILT_IN_NAMES) else {}
    keywords |= {"backend": settings.compiler.backend, "dynamic": settings.compiler.dynamic}
    arguments = keywords_text(keywords | ({"options": settings.compiler.options} if settings.compiler.options else {}))
    custom = {name: runner.function for name, runner in settings.runners.items() if name not in BUILT_IN_NAMES}
    functions = {name: f.name if f and f.name.isidentifier() else "..." for name, f in custom.items()}
    if functions:
        arguments += f", custom={{{', '.join(f'{name!r}: {function}' for name, function in functions.items())}}}"
    if swap := settings.decomposition:
        arguments += f", decomposition={swap.name if swap.name.isidentifier() else '...'}"
    calls = [f"case = rl.Case(x, {arguments_text(case)})", f"result = rl.compare(case, {arguments})", "result"]
    return "\n".join(["import torch", "import resizelab as rl", "", *lines, *calls, ""])
