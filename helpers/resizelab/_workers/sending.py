"""Sending a user's function to a worker, with the code and settings that the user's own modules have now."""

import dis
import functools
import importlib
import inspect
import io
import linecache
import marshal
import operator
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
from .._torch import arrival, ops
from .._torch.state import TorchPickler
from .origins import is_built, is_library, is_users, module_named, nested_code, op_libraries, words_in

_NOT_SENT = ("__builtins__", "__cached__", "__loader__", "__spec__")
_FROM_FILES = "Its modules could not be sent ({}), so they were read from their files, without later changes."
_REMADE = "{} could not be sent, so its module's file was run again to make it, without later changes."
_COMPILED = "it was made by torch.compile. Call torch.compile inside your function, or pass backend= or decomposition="
_CACHED: Any = type(functools.cache(len))
_registry = threading.Lock()


def ship(function: Callable[..., Any]) -> Shipped:
    if not callable(function):
        raise ValueError(f"Expected a function, not {function!r}.")
    if isinstance(function, decomposition.Decomposition):
        return decomposition.shipped(function)
    schema = ops.schema_of(function)
    name = schema.name.partition("::")[2] if schema else getattr(function, "__name__", type(function).__name__)
    parameters = list(map(_parameter_of_op, schema.arguments)) if schema else _parameters(function)
    positional = tuple(p.name for p in parameters if p.kind < p.VAR_POSITIONAL)
    required = tuple(p.name for p in parameters if p.default is p.empty)
    takes_any = not parameters or any(p.kind == p.VAR_KEYWORD for p in parameters)
    described = Shipped(
        name,
        positional=positional,
        required=required,
        keywords=None if takes_any else tuple(p.name for p in parameters),
    )
    caveat = ""
    for modules in ([module for module in list(sys.modules.values()) if is_users(module)], []):
        buffer = io.BytesIO()
        pickler = Sender(buffer, modules)
        try:
            pickler.dump_by_value(function)
            caveat = caveat or " ".join(map(_REMADE.format, pickler.remade))
            return replace(described, pickled=buffer.getvalue(), caveat=caveat, files=pickler.files)
        except Exception as error:
            caveat = _FROM_FILES.format(error)
            problem = f"{name} cannot be sent to a worker process: {error}"
    return replace(described, problem=problem)


def _parameter_of_op(argument: Any) -> inspect.Parameter:
    kind = inspect.Parameter.KEYWORD_ONLY if argument.kwarg_only else inspect.Parameter.POSITIONAL_OR_KEYWORD
    default = argument.default_value if argument.has_default_value() else inspect.Parameter.empty
    return inspect.Parameter(argument.name, kind, default=default)


def _parameters(function: Any) -> list[inspect.Parameter]:
    try:
        signature = inspect.signature(function.forward if isinstance(function, torch.nn.Module) else function)
    except (TypeError, ValueError):
        return []
    return list(signature.parameters.values())


def _address(module: types.ModuleType) -> tuple[str, str | None]:
    return module.__name__, vars(module).get("__file__")


class _Later:
    """Unpickles as the value of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.call = function, arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.call


def _registrations(words: set[str]) -> list[Any]:
    """What registers the ops that code with these words may call. No pickler sees what `torch.ops` leads to."""
    loads = [f"__import__('torch').ops.load_library({path!r})" for path in op_libraries("ops" in words)]
    return [*(_Later(eval, load, {}) for load in loads), *ops.custom_ops(words)]


def _custom_op(op: Any) -> tuple[Any, ...]:
    arguments, state, home = ops.parts_of(op)
    if is_library(home):
        return arrival.installed_op, (home, arguments[0])
    return arrival.custom_op, arguments, state, None, None, arrival.finish_op


def _kernel(value: Any) -> Any:
    """How to rebuild a custom op, a Triton kernel, or a function of a built extension. None for any other value."""
    if isinstance(value, torch.library.CustomOpDef):
        return _custom_op(value)
    if isinstance(value, types.BuiltinFunctionType) and value.__module__:
        module = module_named(value.__module__)
        return (getattr, (module, value.__name__)) if is_built(module) else None
    jit = sys.modules.get("triton.runtime.jit")
    if jit and isinstance(value, jit.JITCallable):  # it holds a lock, and compiled code
        names = list(inspect.signature(type(value)).parameters)[1:]
        options = {name: getattr(value, "_repr" if name == "repr" else name) for name in names}
        return arrival.triton_kernel, (type(value), value.fn, options, value.raw_src, value.starting_line_number)
    autotuner = sys.modules.get("triton.runtime.autotuner")
    if autotuner and isinstance(value, autotuner.Autotuner):
        # Tuned again for each run, it could pick another config, and so seem to drift.
        choices = _Later(arrival.kept, f"tuner {id(value)}", value.cache)
        return object.__new__, (type(value),), vars(value) | {"cache": choices}
    return None


class Sender(TorchPickler):
    """It pickles by value whatever is in these modules of the user's."""

    def __init__(self, file: io.BytesIO, modules: list[types.ModuleType], has_fallback: bool = True) -> None:
        super().__init__(file)
        self.modules = {module.__name__: module for module in modules}
        self.files: dict[str, list[str]] = {}
        self.remade: list[str] = []  # the names of the values that are made anew from a file
        # A function gets its module's own dict, so that it sees a setting that is changed through the module.
        self.globals_ref.update({id(vars(module)): _Later(arrival.namespace, *_address(module)) for module in modules})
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
        if path := ops.path_from_torch(value):  # the op is looked up last, once it is registered
            found = _Later(eval, f"__import__('torch').{path}", {})
            return operator.getitem, ([*_registrations(set(path.split("."))), found], -1)
        if isinstance(value, types.CodeType) and value.co_filename in self.files:  # cloudpickle drops the file's name
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, types.ModuleType):
            return self._module(value)
        if id(value) in self.homes and not self._can_send(value):
            module, key = self.homes[id(value)]
            self.remade.append(f"{module.__name__}.{key}")
            return arrival.from_file, (*_address(module), key)
        if ops.is_compiled(value):
            raise pickle.PicklingError(_COMPILED)
        if isinstance(value, _CACHED) and value.__module__ in (*self.modules, "__main__"):  # else it goes by name
            return arrival.cached, (value.__wrapped__, value.cache_parameters())
        reduced = _kernel(value) or super().reducer_override(value)
        if isinstance(value, types.FunctionType) and reduced is not NotImplemented:
            return self._function(value, reduced)
        return reduced

    def _module(self, module: types.ModuleType) -> Any:
        if is_built(module):
            return arrival.extension, _address(module)
        if self.modules.get(module.__name__) is module:
            return arrival.module, _address(module), self.values_of(module), None, None, arrival.fill
        if sys.modules.get(module.__name__) is module:  # by name, even if it is of a subclass, as torch's configs are
            return importlib.import_module, (module.__name__,)
        return super().reducer_override(module)

    def values_of(self, module: types.ModuleType) -> dict[str, Any]:
        return {key: value for key, value in vars(module).items() if key not in _NOT_SENT}

    def _can_send(self, value: Any) -> bool:
        if isinstance(value, types.FunctionType | type | torch.Tensor | torch.library.CustomOpDef):
            return not ops.is_compiled(value)
        try:
            Sender(io.BytesIO(), list(self.modules.values()), has_fallback=False).dump(value)
        except Exception:
            return False
        return True

    def _function(self, function: types.FunctionType, reduced: tuple[Any, ...]) -> tuple[Any, ...]:
        if function.__module__ == arrival.__name__:
            return reduced
        file = function.__code__.co_filename
        home = sys.modules.get(function.__globals__.get("__name__", ""))
        if file not in self.files and (home is None or home.__name__ == "__main__" or is_users(home)):
            linecache.checkcache(file)
            self.files[file] = linecache.getlines(file)
        package = function.__globals__.get("__package__") or ""
        imported: list[Any] = [
            self.modules[name]
            for code in nested_code(function.__code__)
            for step in dis.get_instructions(code)
            if step.opname == "IMPORT_NAME"
            for name in (step.argval, step.argval.partition(".")[0], f"{package}.{step.argval}".rstrip("."))
            if name in self.modules
        ]
        words = words_in(function.__code__)
        words |= {text for word in words if isinstance(text := function.__globals__.get(word), str)}
        imported += _registrations(words)
        make, arguments, state, _, _, set_state = reduced
        return make, arguments, (set_state, state, imported), None, None, arrival.finish_function
