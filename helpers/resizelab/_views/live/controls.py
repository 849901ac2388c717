"""The controls of the explorer and the workbench: they hold a call, and never offer one that torch forbids.

Each control is a trait. js/controls.js labels them and lays them out.
"""

import ast
import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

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
from ..assets import js_file
from .copied import input_code
from .polled import Polled, synced
from .upload import Upload, notebook_folder, short_path

AS_GIVEN = "as given"
_FILE = "file: "
Cases = Case | Mapping[str, Case] | None
Values = dict[str, Any]  # from a control's name to its value

_PARSERS = {"size": parse_size, "scale": parse_scale}
_PLAIN = ("mode", "antialias", "grad_mode", "requires_grad")  # these controls hold just what `Case` takes
_IN_A_CALL = (
    *_PLAIN, "image", "backend", "by", "amount", "align_corners", "recompute", "dtype", "memory", "device", "shape",
    "dynamic", "options",
)  # fmt: skip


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


class Controls(Polled):
    _esm = js_file(__file__, "../js/controls.js")
    image = synced("photo")
    mode = synced("bicubic")
    backend = synced("")
    by = synced("size")  # or "scale"
    amount = synced("225x224")
    align_corners = synced(False)
    antialias = synced(False)
    recompute = synced("None")
    requires_grad = synced(False)
    dtype = synced("float32")
    memory = synced(AS_GIVEN)
    device = synced("cpu")
    grad_mode = synced("grad")
    shape = synced("500x400")  # of a pattern
    dynamic = synced(False)
    options = synced("")  # Inductor's
    path = synced("")
    credit = synced(PHOTO_CREDIT)

    menus = synced({})  # from a control's name to its choices
    forbidden = synced([])  # the controls that torch forbids
    unusual = synced([])  # those that are not at their defaults. They stay in sight, so that no setting acts unseen.
    has_shape = synced(False)  # whether the image is a pattern of any size
    is_explorer = synced(True)  # the workbench has no controls for a compile, and takes no output of theirs
    _dtype_before = "float32"  # what the dtype returns to, after an image that brought its own call

    def __init__(self, cases: Cases, settings: Settings, values: Values, **traits: Any) -> None:
        """They start at the first of `cases`, and then take `values`."""
        super().__init__(**traits)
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
        self.uploads = {"image": Upload(self._open)}  # by the kinds of the script's messages
        self.menus = dict(
            image=[*PATTERNS, *PRESETS, *self._given],
            mode=modes_for(2),
            backend=registered_backends(),
            by=[*_PARSERS],
            recompute=["None", "False", "True"],
            dtype=[AS_GIVEN, *DTYPES],
            memory=[AS_GIVEN, *LAYOUTS],
            device=_devices(),
            grad_mode=[*GRAD_MODES],
        )
        compiler = settings.compiler
        self._options_text = options_text(compiler.options) if compiler.options else ""
        start = dict(backend=compiler.backend, dynamic=compiler.dynamic, options=self._options_text)
        if self._given:
            label, first = next(iter(self._given.items()))
            start |= self._values_for(label)
            dtype = dtype_name(first.input.dtype)
            self._dtype_before = dtype if dtype in DTYPES else AS_GIVEN
        self._assign(start | values)
        self.observe(self._on_change, [*_IN_A_CALL, "path"])

    def answer(self, piece: Any) -> int | str | None:
        return self.uploads[piece["kind"]].receive(piece)

    def connect(self, changed: Callable[[Call], None], view: Polled) -> None:
        """`changed` is told of each new call, and the message of `view` says why one was refused."""
        self._changed = changed
        self._view = view

    def take(self, values: Values) -> None:
        """Set several controls, as one change. ValueError says why the call will not do."""
        self._assign(values)
        self._changed(self.read())

    def _assign(self, values: Values) -> None:
        self._is_quiet = True
        try:
            for name in values.keys() & _IN_A_CALL:  # they may come from a file
                value = values[name]
                if name in self.menus and value not in self.menus[name]:
                    self.menus = self.menus | {name: [*self.menus[name], value]}
                setattr(self, name, value)
            if self.dtype != AS_GIVEN or not self._has_own_call():
                self._dtype_before = self.dtype
            self._constrain()
        finally:
            self._is_quiet = False
            self.has_shape = self.image in PATTERNS[1:]  # even after an error, as that may be the field at fault
            self.unusual = [name for name in _IN_A_CALL if not self._is_usual(name)]

    def _is_usual(self, name: str) -> bool:
        value = getattr(self, name)
        return value == self.trait_defaults(name) or (value == AS_GIVEN and self._has_own_call())

    def _has_own_call(self) -> bool:
        return self.image in (*PRESETS, *self._given)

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
            if change.name == "image":
                self.take(self._values_for(change.new))
            elif change.name == "by":
                self.take({"amount": "0.5" if change.new == "scale" else "224"})
            elif change.name == "path" and change.new.strip():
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
        self._load(label, self.shape)
        with self.refusing():
            self.take(self._values_for(label))

    def _image(self) -> tuple[torch.Tensor, str]:
        return self._load(self.image, self.shape)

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
        x, _ = self._image()
        modes = modes_for(x.ndim - 2)
        by_size = self.by == "size"
        if self.menus["mode"] != modes:  # the image has another number of axes
            self.menus = self.menus | {"mode": modes}
            if self.mode not in modes:
                self.mode = modes[2]  # the linear one
            with contextlib.suppress(ValueError):
                amount = self._amount()
                if isinstance(amount, tuple):  # a new axis keeps its length
                    depth = x.shape[2] if by_size else 1.0
                    self.amount = _typed((depth, *amount)[2 - x.ndim :])
        is_float = x.is_floating_point() if self.dtype == AS_GIVEN else self.dtype != "uint8"
        mode = self.mode
        rules = [  # each control, whether it is forbidden, and its value then
            ("align_corners", mode in (*WITHOUT_CORNERS, "lanczos"), False),
            ("antialias", mode not in WITH_ANTIALIAS or mode == "lanczos", mode == "lanczos"),
            ("recompute", by_size, "None"),
            ("requires_grad", not is_float, False),
        ]
        forbidden = {name: value for name, is_forbidden, value in rules if is_forbidden}
        for name, value in forbidden.items():
            setattr(self, name, value)
        self.forbidden = [*forbidden]

    def _amount(self) -> Any:
        return _PARSERS[self.by](self.amount)

    def read(self) -> Call:
        """ValueError says what is wrong with it."""
        values = {name: getattr(self, name) for name in _IN_A_CALL}
        x, source = self._image()
        x, conversions = prepared(x, self.dtype, self.memory, self.device)
        case = self._given.get(self.image)
        if not (case and _values_of(case).items() <= values.items()):  # else the user's own case is shown, untouched
            case = Case(
                x,
                **{"size" if self.by == "size" else "scale_factor": self._amount()},
                **{name: values[name] for name in _PLAIN},
                align_corners=self.align_corners or None,
                recompute_scale_factor=ast.literal_eval(self.recompute),
            )
        check_runnable(case)
        code = f"x = {source}\n{conversions}case = rl.Case(x, {arguments_text(case)})\n"
        return Call(case, self._read_settings(), source, code, values)

    def _read_settings(self) -> Settings:
        compiler = replace(with_backend(self._settings.compiler, self.backend), dynamic=self.dynamic)
        if self.backend == "inductor" and self.options != self._options_text:  # which may have a blank
            try:
                compiler = replace(compiler, options={**ast.literal_eval(self.options.strip() or "{}")})
            except (ValueError, SyntaxError, TypeError):
                raise ValueError("Inductor options must be a Python dict, such as {'cpp.simdlen': 1}.") from None
        return self._settings.with_compiler(compiler)
