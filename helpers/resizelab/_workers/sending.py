"""Sending a user's function to a worker, with the code and settings that the user's own modules have now."""

import dis
import functools
import importlib
import inspect
import io
import linecache
import marshal
import pickle
import sys
import threading
import types
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import cloudpickle
import torch

from .._runners import decomposition
from .._runners.runner import Shipped
from .._torch import ops
from . import arrival
from .plain_source import is_users, nested_code, plain_source

_NOT_SENT = ("__builtins__", "__cached__", "__loader__", "__spec__")
_FROM_FILES = "Its modules could not be sent ({}), so they were read from their files, without later changes."
_COMPILED = "it was made by torch.compile. Call torch.compile inside your function, or pass backend= or decomposition="
_CACHED: Any = type(functools.cache(len))
_registry = threading.Lock()


def ship(function: Callable[..., Any]) -> Shipped:
    if not callable(function):
        raise ValueError(f"Expected a function, not {function!r}.")
    if isinstance(function, decomposition.Decomposition):
        return decomposition.shipped(function)
    name = getattr(function, "__name__", type(function).__name__)
    parameters = _parameters(function)
    positional = tuple(p.name for p in parameters if p.kind < p.VAR_POSITIONAL)
    required = tuple(p.name for p in parameters if p.default is p.empty)
    takes_any = not parameters or any(p.kind == p.VAR_KEYWORD for p in parameters)
    described = Shipped(
        name,
        text=plain_source(function),
        public_text=plain_source(function, public=True),
        positional=positional,
        required=required,
        keywords=None if takes_any else tuple(p.name for p in parameters),
    )
    caveat = ""
    for modules in ([module for module in list(sys.modules.values()) if is_users(module)], []):
        pickler = _Pickler(buffer := io.BytesIO(), modules)
        try:
            pickler.dump_by_value(function)
            return replace(described, pickled=buffer.getvalue(), caveat=caveat, files=pickler.files)
        except Exception as error:
            caveat, problem = _FROM_FILES.format(error), f"{name} cannot be sent to a worker process: {error}"
    return replace(described, problem=problem)


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
    except (TypeError, ValueError):
        return []
    return list(signature.parameters.values())


def _address(module: types.ModuleType) -> tuple[str, str | None]:
    return module.__name__, vars(module).get("__file__")


class _Namespace:
    """Unpickles as a module's own dict, so that its functions see a setting that is changed through the module."""

    def __init__(self, module: types.ModuleType) -> None:
        self.module = module

    def __reduce__(self) -> tuple[Any, ...]:
        return arrival.namespace, _address(self.module)


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, modules: list[types.ModuleType], has_fallback: bool = True) -> None:
        super().__init__(file)
        self.modules = {module.__name__: module for module in modules}
        self.files: dict[str, list[str]] = {}
        self.globals_ref.update({id(vars(module)): _Namespace(module) for module in modules})
        # Where each top-level value of the user's lives, in case it has to be made anew from the file.
        self.homes = {id(v): (m, key) for m in modules for key, v in list(vars(m).items()) if has_fallback}

    def dump_by_value(self, value: Any) -> None:
        """Cloudpickle keeps one list, for the whole process, of the modules that it sends by value."""
        with _registry:
            known = cloudpickle.list_registry_pickle_by_value()
            modules = self.modules | {arrival.__name__: arrival}
            added = [m for name, m in modules.items() if name not in known and sys.modules.get(name) is m]
            for module in added:
                cloudpickle.register_pickle_by_value(module)
            try:
                self.dump(value)
            finally:
                for module in added:
                    cloudpickle.unregister_pickle_by_value(module)

    def reducer_override(self, value: Any) -> Any:
        if path := ops.path_from_torch(value):
            return eval, (f"__import__('torch').{path}", {})
        if isinstance(value, types.CodeType) and value.co_filename in self.files:  # cloudpickle drops the file's name
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if id(value) in self.homes and not self._can_send(value):
            module, key = self.homes[id(value)]
            return arrival.from_file, (*_address(module), key)
        if ops.is_compiled(value):
            raise pickle.PicklingError(_COMPILED)
        if isinstance(value, _CACHED) and value.__module__ in (*self.modules, "__main__"):  # else it goes by name
            return arrival.cached, (value.__wrapped__, value.cache_parameters())
        reduced = super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            return self._function(value, reduced)
        return reduced

    def _module(self, module: types.ModuleType) -> Any:
        if self.modules.get(module.__name__) is module:
            values = {key: value for key, value in vars(module).items() if key not in _NOT_SENT}
            return arrival.module, _address(module), values, None, None, arrival.fill
        if sys.modules.get(module.__name__) is module:  # by name, even if it is of a subclass, as torch's configs are
            return importlib.import_module, (module.__name__,)
        return super().reducer_override(module)

    def _can_send(self, value: Any) -> bool:
        if isinstance(value, types.FunctionType | type | torch.Tensor):
            return not ops.is_compiled(value)
        try:
            _Pickler(io.BytesIO(), list(self.modules.values()), has_fallback=False).dump(value)
        except Exception:
            return False
        return True

    def _function(self, function: types.FunctionType, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        if function.__module__ == arrival.__name__:
            return reduced
        file, home = function.__code__.co_filename, sys.modules.get(function.__globals__.get("__name__", ""))
        if file not in self.files and (home is None or home.__name__ == "__main__" or is_users(home)):
            linecache.checkcache(file)
            self.files[file] = linecache.getlines(file)
        package = function.__globals__.get("__package__") or ""
        imported = [
            self.modules[name]
            for code in nested_code(function.__code__)
            for step in dis.get_instructions(code)
            if step.opname == "IMPORT_NAME"
            for name in (step.argval, step.argval.partition(".")[0], f"{package}.{step.argval}".rstrip("."))
            if name in self.modules
        ]
        make, arguments, state, _, _, set_state = reduced
        return make, arguments, (set_state, state, imported), None, None, arrival.finish_function
