"""The keywords of `compare`, checked, and with the user's functions made ready to send."""

import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .._case.outputs import recorded_values
from .._case.tensors import Packed, exact_copy, pack
from .._runners import catalogue
from .._runners.runner import DEFAULT_TIMEOUT, Compiler, Conditions, Runner, Settings, Shipped, keyword_for
from .._torch.compiling import BACKENDS, find_backend
from .sending import ship


def make_settings(
    runners: Iterable[str] | None = None,
    backend: str | Callable[..., Any] = "inductor",
    dynamic: bool | None = False,
    custom: Mapping[str, Any] | None = None,
    timeout: float | None = DEFAULT_TIMEOUT,
    options: Mapping[str, Any] | None = None,
    decomposition: Callable[..., Any] | None = None,
    libraries: Mapping[str, Any] | None = None,
    **others: Any,
) -> Settings:
    if others:
        raise TypeError(f"{next(iter(others))!r} is not a keyword of compare. Those of interpolate go to Case.")
    timeout = math.inf if timeout is None else timeout
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or not float(timeout) > 0:
        raise ValueError(f"timeout must be a number of seconds above zero, not {timeout!r}.")
    shipped = None if decomposition is None else ship(decomposition)
    settings = Settings({}, _compiler(backend, dynamic, options), shipped, Conditions(timeout))
    claiming = _users_runners(custom, claims_torch=True)
    outside = _users_runners(libraries, claims_torch=False)
    twice = claiming.keys() & outside.keys()
    if twice:
        raise ValueError(f"{min(twice)!r} is in both custom and libraries.")
    known = catalogue.built_in(settings) | claiming | outside
    if isinstance(runners, str):
        runners = [runners]
    chosen = catalogue.BUILT_IN_NAMES if runners is None else runners
    try:
        return settings.with_runners(known[name] for name in (*chosen, *claiming, *outside) if name != "reference")
    except KeyError as unknown:
        raise ValueError(f"Unknown runner {unknown}. Choose from {catalogue.BUILT_IN_NAMES}.") from None


def _users_runners(given: Mapping[str, Any] | None, claims_torch: bool) -> dict[str, Runner]:
    keyword = keyword_for(claims_torch)
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{keyword} must map names to functions, as in {keyword}={{'mine': function}}.")
    found = {}
    for name, value in (given or {}).items():
        if not isinstance(name, str) or name in ("", "reference", *catalogue.BUILT_IN_NAMES):
            raise ValueError(f"{name!r} cannot be a name in {keyword}: it must be text, and no runner's name.")
        if callable(value):
            found[name] = catalogue.users(name, claims_torch=claims_torch, function=ship(value))
        else:
            found[name] = catalogue.users(name, claims_torch=claims_torch, recorded=_recorded(name, value))
    return found


def _recorded(name: str, source: Any) -> Packed:
    try:
        return pack(exact_copy(recorded_values(source)))
    except ValueError as error:
        raise ValueError(f"{name!r} is neither a function nor an output that can be read. {error}") from error


def _compiler(backend: str | Callable[..., Any], dynamic: bool | None, options: Mapping[str, Any] | None) -> Compiler:
    if dynamic not in (True, False, None):
        raise ValueError(f"dynamic must be True or False, not {dynamic!r}.")
    if not isinstance(options, Mapping | None):
        raise ValueError(f"options must be a dict of Inductor options, not {options!r}.")
    if options and backend != "inductor" and backend in BACKENDS:
        raise ValueError(f"The backend {backend!r} would ignore options. They are for Inductor.")
    function = ship_backend(backend)
    name = function.name if function and callable(backend) else str(backend)
    # `dynamic=None` would depend on the shapes seen before; a first call is static.
    return Compiler(name, bool(dynamic), dict(options or {}), function)


def ship_backend(backend: str | Callable[..., Any]) -> Shipped | None:
    """None for the backends that every worker knows."""
    function = backend if callable(backend) else find_backend(backend)
    return ship(function) if function else None


def with_backend(compiler: Compiler, name: str) -> Compiler:
    """Under a backend given by name. Options are for the backend that they came with."""
    if name == compiler.backend:
        return compiler
    return replace(compiler, backend=name, function=ship_backend(name), options={})
