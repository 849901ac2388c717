"""`torch.compile` with a witness, so that a silent fall back to eager cannot pass for a compiled run."""

import difflib
import functools
import hashlib
import itertools
import os
import re
import shlex
import sys
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple
from unittest.mock import patch

import torch

from .ops import find_op

BACKENDS = ("inductor", "aot_eager_decomp_partition", "aot_eager", "eager")
_KEPT = 64  # compiled functions; Dynamo is reset when there are more
# Whatever the user has set, as a run that fell back to eager would say nothing.
_ALWAYS_COMPILE = dict(recompile_limit=1 << 20, accumulated_recompile_limit=1 << 20, error_on_recompile=False)
_serial = itertools.count()


def find_backend(name: str) -> Callable[..., Any] | None:
    """The function behind a backend that a worker may not know, or None for the usual ones."""
    if name in BACKENDS:
        return None
    from torch._dynamo.backends.registry import list_backends, lookup_backend

    if name not in list_backends(exclude_tags=()):
        raise ValueError(f"No backend named {name!r} is registered. Choose from {BACKENDS}, or register it.")
    return lookup_backend(name)


def registered_backends() -> list[str]:
    """The usual backends, then any that the user has registered. It does not import Dynamo, which is slow."""
    registry = sys.modules.get("torch._dynamo.backends.registry")
    functions = getattr(registry, "_COMPILER_FNS", {})
    own = [name for name, function in functions.items() if not getattr(function, "__module__", "").startswith("torch.")]
    return [*BACKENDS, *own]


def warm_up() -> None:
    """Import the compiler outside any time limit, and keep its precompiled headers with the rest of its cache."""
    from torch._inductor import codecache, cpp_builder

    from . import builds

    builds.keep_whole()
    headers = os.path.join(os.environ["TORCHINDUCTOR_CACHE_DIR"], "precompiled_headers")
    vars(codecache).update(_HEADER_DIR=headers, _HEADER_LOCK_DIR=os.path.join(headers, "locks"))
    vars(cpp_builder).update(shlex=SimpleNamespace(**vars(shlex) | {"split": _split_command}))


@functools.cache
def _decompositions_digest() -> str:
    return hashlib.sha256(Path(torch._decomp.decompositions.__file__).read_bytes()).hexdigest()


def _split_command(command: str) -> list[str]:
    """Inductor writes paths into its compiler command unquoted, so a folder with a space would fall apart."""
    folders = {os.environ["TORCHINDUCTOR_CACHE_DIR"], os.path.dirname(torch.__file__), sys.prefix, sys.base_prefix}
    stand_ins = {f"@{k}@": folder for k, folder in enumerate(sorted(folders, key=len, reverse=True))}
    for stand_in, folder in stand_ins.items():
        command = command.replace(folder, stand_in) if re.search(r"""[\s'"\\]""", folder) else command
    return [re.sub("@[0-3]@", lambda match: stand_ins[match[0]], word) for word in shlex.split(command)]


def retracing() -> Any:
    """Turn the AOT autograd cache off. Inductor's own is keyed on the decomposed graph, and stays on."""
    config: Any = torch._functorch.config
    return config.patch(enable_autograd_cache=False)


def _check_options(options: dict[str, Any]) -> None:
    """Torch's own error lists several hundred names."""
    known = torch._inductor.list_options()
    for name in options:
        if name.replace("-", "_") not in known:
            closest = " or ".join(map(repr, difflib.get_close_matches(name, known)))
            advice = f"Did you mean {closest}?" if closest else "`torch._inductor.list_options()` lists them."
            raise ValueError(f"Inductor has no option {name!r}. {advice}")


class Traced(NamedTuple):
    """A call on which a graph is traced."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    output_size: tuple[int, ...]


@dataclass
class Artifacts:
    """What one compilation made."""

    graphs: list[str] = field(default_factory=list)
    code: list[str] = field(default_factory=list)
    reason: str = ""  # the guard that its call failed
    traced_on: Traced | None = None  # it is noted by the first run that uses it
    has_the_edit: bool = False  # whether the user's decomposition was traced into it


class Compiled:
    """One function under one backend. It has a code object of its own, so it shares no history with another."""

    def __init__(self, source: str, backend: Any, dynamic: bool, options: dict[str, Any]) -> None:
        namespace: dict[str, Any] = {"__name__": "__main__"}  # older Dynamos import the module of this name
        exec(compile(source, f"<compiled {next(_serial)}>", "exec"), namespace)
        internals: Any = torch
        if backend == "inductor":
            _check_options(options)
            self._backend = internals._TorchCompileInductorWrapper(None, options, dynamic)
        else:
            self._backend = internals._TorchCompileWrapper(backend, None, options, dynamic)
        self._code = namespace["interpolate"].__code__
        self._function = torch.compile(namespace["interpolate"], backend=self._witness, dynamic=dynamic, fullgraph=True)
        self._latest = Artifacts()
        self._made_for: dict[
            tuple[str, ...], str
        ] = {}  # by a graph's id and a guard of it: the graph made on failing it
        self._refusal: tuple[Exception, Any] | None = None  # the decomposition's, with the traceback that Dynamo strips
        self.ran: Artifacts | None = None
        self.is_frozen = False  # a call that no graph admits is then declined

    def freeze(self, traced_on: Traced | None) -> None:
        """Keep to the graph that has just run."""
        self._latest.traced_on = traced_on
        self.is_frozen = True

    def _reason(self) -> str:
        """The guard that causes this compile: the first one that the call fails and that has no graph of its own yet.

        A call fails some guard of every graph. Where an earlier call failed the same one, the graph that was made for
        that call is the one that might have served, so it is asked next.
        """
        entries = torch._dynamo.utils.guard_failures.pop(self._code, [])  # as in "0/1: 2 <= x.size()[0]  # its origin"
        failed = dict(str(entry).split(": ", 1) for entry in entries)
        guard = "the first call"
        step: tuple[str, ...] = ()
        while (graph := self._made_for.get(step, "")) in failed:
            guard = re.split(r"  #|; |\n", failed[graph])[0]  # verbose logging lists further guards
            step = graph, guard.partition(", actual")[0]
        self._made_for[step] = str(torch._guards.CompileContext.current_compile_id())
        return guard

    def _witness(self, graph: Any, inputs: Any) -> Callable[..., Any]:
        artifacts = self._latest = Artifacts([f"# Dynamo\n{graph.code.strip()}"], reason=self._reason())
        inner = self._backend(graph, inputs)

        def run(*arguments: Any) -> Any:
            self.ran = self._latest = artifacts
            return inner(*arguments)

        return run

    def __call__(self, *arguments: Any) -> Any:
        self.ran = self._refusal = None
        try:
            with torch.compiler.set_stance("fail_on_recompile") if self.is_frozen else nullcontext():
                output = self._function(*arguments)
        except RuntimeError as error:
            if self._refusal:
                raise self._refusal[0].with_traceback(self._refusal[1]) from None
            if "fail_on_recompile" in str(error):
                raise NotImplementedError("The graph of the earlier call does not admit this one.") from None
            raise
        if self.ran is None:
            raise RuntimeError(
                "torch.compile ran the function eagerly and no compiled graph ran. "
                "Is TORCHDYNAMO_DISABLE or TORCH_COMPILE_DISABLE set, or the force_eager stance?"
            )
        return output

    @contextmanager
    def watched(self, op: str, decomposition: Callable[..., Any] | None) -> Iterator[None]:
        """Record the graphs and code made meanwhile, with `decomposition` (if any) in place of the op's own."""
        from torch._dynamo.backends import debugging
        from torch._inductor.graph import GraphLowering
        from torch.fx.experimental.proxy_tensor import get_proxy_mode

        def record(graph: Any, *arguments: Any, inner: Any = debugging.boxed_nop, **keywords: Any) -> Any:
            is_backward = any(node.name.startswith("tangents") for node in graph.graph.nodes)
            heading = f"# AOT autograd, {'backward' if is_backward else 'forward'}"
            self._latest.graphs.append(f"{heading}\n{graph.code.strip()}")
            return inner(graph, *arguments, **keywords)

        def edit(*arguments: Any) -> Any:
            if get_proxy_mode():  # else Dynamo only wants the output's shape, and keeps none of the ops
                self._latest.has_the_edit = True
            try:
                return decomposition and decomposition(*arguments)
            except NotImplementedError as error:
                self._refusal = error, error.__traceback__
                raise

        # The key of the AOT autograd cache leaves the decompositions out, so it would answer for an edited one.
        config: Any = torch.compiler.config
        tag = config.cache_key_tag + _decompositions_digest()
        with ExitStack() as stack:
            stack.enter_context(config.patch(cache_key_tag=tag))
            stack.enter_context(torch._dynamo.config.patch(_ALWAYS_COMPILE))
            stack.enter_context(patch.object(debugging, "boxed_nop", record))
            stack.enter_context(patch.object(GraphLowering, "save_output_code", lambda c: self._latest.code.append(c)))
            if decomposition:
                scope: dict[str, Any] = {}
                exec(_SWAP, scope)
                stack.enter_context(scope["decomposing"](find_op(f"aten.{op}"), edit))
            yield


# Torch decomposes these ops in the Python dispatcher, before any table given to Inductor is consulted. This is text
# so that a script can hold it too.
_SWAP = """import contextlib
import torch._functorch.config

@contextlib.contextmanager
def decomposing(op, function):
    keys, before = torch._C.DispatchKey, dict(op.py_kernels)

    def use(kernels):
        op.py_kernels.clear()
        op.py_kernels.update(kernels)
        op._dispatch_cache.clear()

    def entry(*arguments):
        use(before)  # the function may itself call the op
        try:
            return function(*arguments)
        finally:
            use(swapped)

    swapped = before | {keys.Autograd: entry, keys.CompositeImplicitAutograd: entry}
    use(swapped)
    try:
        # The key of this cache leaves decompositions out.
        with torch._functorch.config.patch(enable_autograd_cache=False):
            yield
    finally:
        use(before)
"""


_compiled: dict[Hashable, Compiled] = {}


def forget() -> None:
    _compiled.clear()
    torch.compiler.reset()


def cached(key: Hashable, *arguments: Any) -> Compiled:
    """`Compiled(*arguments)`, made once for each key."""
    if key not in _compiled:
        if len(_compiled) >= _KEPT:
            forget()
        _compiled[key] = Compiled(*arguments)
    return _compiled[key]


def swap_decorators(op: str) -> str:
    """For a short test: the same swap, for a decomposition that does not call its own op."""
    return (
        f"op, keys = torch.ops.aten.{op}, torch._C.DispatchKey\n"
        "@patch.dict(op.py_kernels, {keys.Autograd: decomposition, keys.CompositeImplicitAutograd: decomposition})\n"
        "@patch.dict(op._dispatch_cache, clear=True)\n"
        "@torch.compiler.config.patch(force_disable_caches=True)\n"
    )


def swap_source(op: str) -> str:
    """For a script: source that makes `resize` compile with `decomposition` in place of the op's own."""
    return f"{_SWAP}\nresize = decomposing(torch.ops.aten.{op}, decomposition)(resize)\n"
