"""A user's function for a script or an editor: as plain source, or else as a pickle of only what it reads.

Both are made in a worker, from the function as it was sent, so that no later edit in the user's process gets in.
"""

import contextlib
import io
import linecache
import sys
import types
from typing import Any

import torch

from ..._case.case import Case, wants_grad
from ..._case.tensors import exact_copy
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Runner, Shipped
from ..._workers import schedule
from ..._workers.calls import Call, load
from ..._workers.origins import is_users, words_in
from ..._workers.sending import Sender
from .plain_source import plain_source


def source_of(shipped: Shipped, public: bool = False) -> str:
    """Source that binds it to the name `function`, as `plain_source` gives it. Empty if it has none."""
    if shipped.source:
        return f"{shipped.source}\nfunction = {shipped.name}"
    return _in_a_worker(plain_source, shipped, public)


def pickle_of(shipped: Shipped, case: Case | None = None) -> bytes:
    """With a case, the function is called on it first, which shows what it reads by a name that it works out."""
    read = schedule.call(_names_read, catalogue.users("", function=shipped), case, fresh=True) if case else None
    return _in_a_worker(_pickle, shipped, read if isinstance(read, set) else set())


def _in_a_worker(job: Any, shipped: Shipped, argument: Any) -> Any:
    if not shipped.pickled:
        raise ValueError(shipped.problem)
    answer = schedule.call(_on_the_function, catalogue.users("", function=shipped), job, argument, fresh=True)
    if isinstance(answer, Run):
        raise ValueError(f"{shipped.name} cannot be written out. {answer.message}")
    return answer


def _on_the_function(runner: Runner, job: Any, argument: Any) -> Any:
    assert runner.function
    for file, lines in runner.files.items():
        linecache.cache[file] = (0, None, lines, file)
    try:
        return job(load(runner.function), argument)
    except Exception as error:
        return Run(runner.name, "error", message=f"{type(error).__name__}: {error}")


def _users_modules() -> list[types.ModuleType]:
    return [module for module in list(sys.modules.values()) if is_users(module)]


def _names_read(runner: Runner, case: Case) -> set[str]:
    """The attributes of the user's modules that one call reads, and its backward."""
    read = set()

    class Watched(types.ModuleType):
        def __getattribute__(self, name: str) -> Any:
            read.add(name)
            return super().__getattribute__(name)

    call = Call(runner, case)
    with contextlib.suppress(Exception), call.ready() as resize:  # the script will fail where this call does
        for module in _users_modules():
            module.__class__ = Watched
        x = call.fresh_input()
        output = resize(x)
        if wants_grad(case):
            torch.autograd.grad(output, x, torch.ones_like(output))
    return read


def _pickle(function: Any, wanted: set[str]) -> bytes:
    """What is taken from a module may mention more of it, so this repeats until nothing is new."""
    while True:
        buffer = io.BytesIO()
        pickler = _Frugal(buffer, wanted)
        pickler.dump_by_value(function)
        if pickler.mentioned <= wanted:
            return buffer.getvalue()
        wanted = wanted | pickler.mentioned


class _Frugal(Sender):
    """Of each module it takes only the `wanted` names, and of a tensor only the values in its view."""

    def __init__(self, file: io.BytesIO, wanted: set[str]) -> None:
        super().__init__(file, _users_modules())
        self.wanted = wanted
        self.mentioned: set[str] = set()  # by the code that it has pickled

    def values_of(self, module: types.ModuleType) -> dict[str, Any]:
        values = super().values_of(module)
        stays = {"__name__", "__package__", "__path__", *(name for name in self.wanted if not name.startswith("__"))}
        return {name: value for name, value in values.items() if name in stays}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, types.CodeType):
            self.mentioned |= words_in(value)
        is_plain = type(value) is torch.Tensor and value.layout == torch.strided and not value.requires_grad
        if is_plain and value.untyped_storage().nbytes() > value.nbytes:
            return exact_copy(value).__reduce_ex__(self.proto)
        return super().reducer_override(value)
