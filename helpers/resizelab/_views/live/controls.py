"""The controls of the explorer and the workbench: they hold a call, and never offer one that torch forbids."""

import ast
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, partial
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
    modes_for,
)
from ..._case.images import find_path, load_image
from ..._case.patterns import PATTERNS, PHOTO_CREDIT, pattern
from ..._case.preparing import prepared
from ..._case.presets import PRESETS
from ..._case.tensors import LAYOUTS, dtype_name
from ..._case.typed import parse_scale, parse_size
from ..._runners.pytorch import options_text
from ..._runners.runner import Settings
from ..._torch.compiling import registered_backends
from ..._workers.settings import with_backend
from .copied import input_code
from .polled import Polled
from .upload import Upload, notebook_folder, short_path

AS_GIVEN = "as given"
_FILE = "file: "
Cases = Case | Mapping[str, Case] | None
Values = dict[str, Any]  # from a control's name to its value

_PARSERS = {"size": parse_size, "scale": parse_scale}
_PLAIN = ("mode", "antialias", "grad_mode", "requires_grad")  # these controls hold just what `Case` takes
_FOR_COMPILES = ("backend", "dynamic", "options")
# The controls that make up a call, in the order of their rows.
_FRONT = ["image", "mode", "backend", "by", "amount"]
_BACK = ["align_corners", "antialias", "recompute", "requires_grad", "dtype", "memory", "device", "grad_mode", "shape"]
_BACK += ["dynamic", "options"]


class Call(NamedTuple):
    """What the controls held at one moment."""

    case: Case
    settings: Settings
    source: str  # an expression for the image, before any conversion
    code: str  # Python that makes `case`, for `copied.cell`
    values: Values


def _typed(value: Any) -> str:
    return "x".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _values_of(case: Case) -> Values:
    return {name: getattr(case, name) for name in _PLAIN} | dict(
        by="size" if case.size else "scale",
        amount=_typed(case.size or case.scale_factor),
        align_corners=bool(case.align_corners),
        recompute=str(case.recompute_scale_factor),
        dtype=AS_GIVEN,
        memory=AS_GIVEN,
        device=str(case.input.device),
    )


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
    _dtype_before = "float32"  # what the dtype returns to, after an image that brought its own call

    def __init__(self, cases: Cases, settings: Settings, values: Values, compiles: bool = True) -> None:
        """They start at the first of `cases`, and then take `values`."""
        self.cases = cases
        self._settings = settings
        self._given: dict[str, Case] = {}  # by their labels in the menu
        if isinstance(cases, Case):
            self._given["your tensor"] = cases
        elif cases:
            for name, case in cases.items():
                label = f"{name} (yours)" if name in (*PATTERNS, *PRESETS) else str(name)
                self._given[label] = case
        self._load = lru_cache(1)(self._read_image)  # only the chosen image is held in memory
        self.image = _menu("image", 176, f"The photo: {PHOTO_CREDIT}", options=[*PATTERNS, *PRESETS, *self._given])
        self.mode = _menu("mode", 156, options=modes_for(2), value="bicubic")
        self.backend = _menu("backend", 172, options=registered_backends())
        self.by = _menu("", 68, "Resize to a size, or by a scale_factor", options=list(_PARSERS))
        self.amount = _field("", 92, "Height×width, or one number for every axis", value="225x224")
        self.align_corners = _box("align_corners", 125)
        self.antialias = _box("antialias", 95)
        self.recompute = _menu("recompute_scale_factor", 240, options=["None", "False", "True"])
        self.requires_grad = _box("requires_grad", 125)
        self.dynamic = _box("dynamic shapes", 135)
        self.dtype = _menu("dtype", 145, options=[AS_GIVEN, *DTYPES], value="float32")
        self.memory = _menu("memory format", 320, options=[AS_GIVEN, *LAYOUTS])
        self.device = _menu("device", 135, options=_devices())
        self.grad_mode = _menu("grad mode", 180, options=list(GRAD_MODES))
        self.shape = _field("pattern size", 190, "One, two or three axes: 64, 500x400 or 8x32x32", value="500x400")
        self.options = _field("Inductor options", 290, "A dict", placeholder="{'cpp.simdlen': 1}")
        self.path = _field("path", 300, "An image, .npy or .pt file on the kernel's machine", placeholder="~/photo.jpg")
        self.more = _sized(w.ToggleButton, "More", 56, "The other options")
        self.upload = Upload(self._open, label="Upload…", tip="Choose an image, or drop one here", drops=True)
        shown = [getattr(self, name) for name in _FRONT + _BACK if compiles or name not in _FOR_COMPILES]
        split = shown.index(self.align_corners)
        self._defaults = {control: control.value for control in [*shown[split:], self.path]}
        rows = [self.image, self.upload, *shown[1:split], self.more], [*self._defaults]
        super().__init__([w.HBox(row, layout={"flex_flow": "row wrap"}) for row in rows])
        self.more.observe(self._reveal, "value")
        for control in [*shown, self.path]:
            control.observe(self._on_change, "value")
        compiler = settings.compiler
        self._options_text = options_text(compiler.options) if compiler.options else ""
        start = dict(backend=compiler.backend, dynamic=compiler.dynamic, options=self._options_text)
        if self._given:
            label, first = next(iter(self._given.items()))
            start |= self._values_for(label)
            dtype = dtype_name(first.input.dtype)
            self._dtype_before = dtype if dtype in DTYPES else AS_GIVEN
        self._assign(start | values)

    def connect(self, changed: Callable[[Call], None], view: Polled) -> None:
        """`changed` is told of each new call, and the message of `view` says why one was refused."""
        self._changed = changed
        self._view = view

    def take(self, values: Values) -> None:
        """Set several controls, as one change. ValueError says why the call will not do."""
        self._assign(values)
        self.upload.message = ""
        self._changed(self.read())

    def _assign(self, values: Values) -> None:
        self._is_quiet = True
        try:
            for name, value in values.items():
                control = getattr(self, name)
                if isinstance(control, w.Dropdown) and value not in control.options:
                    control.options += (value,)
                control.value = value
            if self.dtype.value != AS_GIVEN or not self._has_own_call():
                self._dtype_before = self.dtype.value
            self._constrain()
        finally:
            self._is_quiet = False
            self._reveal()

    def _has_own_call(self) -> bool:
        return self.image.value in (*PRESETS, *self._given)

    @contextlib.contextmanager
    def refusing(self) -> Iterator[None]:
        """For what the user does in the view, where there is no cell to raise in."""
        try:
            yield
        except ValueError as error:
            self._view.message = f"{error} The view still shows the last good call."

    def _on_change(self, change: Any) -> None:
        if self._is_quiet:
            return
        with self.refusing():
            if change.owner is self.image:
                self.take(self._values_for(change.new))
            elif change.owner is self.by:
                self.take({"amount": "0.5" if change.new == "scale" else "224"})
            elif change.owner is self.path and change.new.strip():
                self._open(change.new)
            else:
                self.take({"antialias": False} if change.old == "lanczos" else {})

    def _values_for(self, label: str) -> Values:
        """An image in the menu may bring its call with it, and is then taken in its own dtype."""
        if label in self._given:
            return _values_of(self._given[label]) | {"image": label}
        if label in PRESETS:
            preset = PRESETS[label]
            return _values_of(Case(self._image()[0], **preset.call)) | {"dynamic": preset.dynamic}
        return {"image": label, "dtype": self._dtype_before}

    def _open(self, path: str | Path) -> None:
        """ValueError if the file cannot be read. One that can stays in the menu, even if the call is refused."""
        label = _FILE + short_path(find_path(path).resolve())
        self._load.cache_clear()  # the file may have changed
        self._load(label, self.shape.value)
        with self.refusing():
            self.take(self._values_for(label))

    def _image(self) -> tuple[torch.Tensor, str]:
        return self._load(self.image.value, self.shape.value)

    def _read_image(self, label: str, shape: str) -> tuple[torch.Tensor, str]:
        """An entry of the image menu, and an expression for it."""
        if label in self._given:
            x = self._given[label].input
            return x, input_code(x, label)
        if label in PRESETS:
            return PRESETS[label].tensor(), PRESETS[label].source
        if label == "photo":
            return pattern(label), "rl.pattern('photo')"
        if label in PATTERNS:
            size = parse_size(shape, "pattern size")
            size = size if isinstance(size, tuple) else (size,)
            return pattern(label, size), f"rl.pattern({label!r}, {size})"
        path = label.removeprefix(_FILE)
        return load_image(notebook_folder() / path), f"rl.load_image({path!r})"

    def _constrain(self) -> None:
        """Grey out what torch forbids with the other controls as they are."""
        self.shape.disabled = self.image.value not in PATTERNS[1:]  # first, as it may be the field at fault
        self.options.disabled = self.backend.value != "inductor"
        x, _ = self._image()
        modes = modes_for(x.ndim - 2)
        mode = self.mode.value
        by_size = self.by.value == "size"
        if self.mode.options != modes:  # the image has another number of axes
            self.mode.options = modes
            mode = mode if mode in modes else modes[2]  # the linear one
            self.mode.value = mode
            with contextlib.suppress(ValueError):
                amount = self._amount()
                if isinstance(amount, tuple):  # a new axis keeps its length
                    depth = x.shape[2] if by_size else 1.0
                    self.amount.value = _typed((depth, *amount)[2 - x.ndim :])
        is_float = x.is_floating_point() if self.dtype.value == AS_GIVEN else self.dtype.value != "uint8"
        rules = [  # each control, whether it is forbidden, and its value then
            (self.align_corners, mode in (*WITHOUT_CORNERS, "lanczos"), False),
            (self.antialias, mode not in WITH_ANTIALIAS or mode == "lanczos", mode == "lanczos"),
            (self.recompute, by_size, "None"),
            (self.requires_grad, not is_float, False),
        ]
        for control, is_forbidden, value in rules:
            control.disabled = is_forbidden
            if is_forbidden:
                control.value = value

    def _reveal(self, _: Any = None) -> None:
        """Whatever is not at its default stays in sight, so that no setting acts unseen."""
        for control, default in self._defaults.items():
            is_default = control.value == default or (control.value == AS_GIVEN and self._has_own_call())
            is_shown = self.more.value or not is_default
            control.layout.display = None if is_shown else "none"

    def _amount(self) -> Any:
        return _PARSERS[self.by.value](self.amount.value)

    def read(self) -> Call:
        """ValueError says what is wrong with it."""
        values = {name: getattr(self, name).value for name in _FRONT + _BACK}
        x, source = self._image()
        x, conversions = prepared(x, values["dtype"], values["memory"], values["device"])
        case = self._given.get(values["image"])
        if not (case and _values_of(case).items() <= values.items()):  # else the user's own case is shown, untouched
            case = Case(
                x,
                **{"size" if values["by"] == "size" else "scale_factor": self._amount()},
                **{name: values[name] for name in _PLAIN},
                align_corners=values["align_corners"] or None,
                recompute_scale_factor=ast.literal_eval(values["recompute"]),
            )
        check_runnable(case)
        code = f"x = {source}\n{conversions}case = rl.Case(x, {arguments_text(case)})\n"
        return Call(case, self._read_settings(), source, code, values)

    def _read_settings(self) -> Settings:
        compiler = replace(with_backend(self._settings.compiler, self.backend.value), dynamic=self.dynamic.value)
        if not self.options.disabled and self.options.value != self._options_text:  # which may have a blank
            try:
                compiler = replace(compiler, options={**ast.literal_eval(self.options.value.strip() or "{}")})
            except (ValueError, SyntaxError, TypeError):
                raise ValueError("Inductor options must be a Python dict, such as {'cpp.simdlen': 1}.") from None
        return self._settings.with_compiler(compiler)
