"""The saved format: a ZIP of JSON and raw tensor bytes, with no pickle. docs/format.md describes it."""

import itertools
import json
import math
import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import torch

from .._analysis.findings import Finding, Judge
from .._analysis.grades import Grade
from .._case import DTYPES, OTHER_DTYPES, check_call, options_of, restore, sides
from .._environment import environment
from .._inputs.images import find_path
from .._limits import check_size, limits
from .._result import SAVED, Result, timed_runs
from .._run import Run, Settings
from .._running import schedule
from .._tensors import Packed, exact_copy, pack, span
from .files import replacing

FORMAT = 1
_MANIFEST = "result.json"
_FLOATS = ("max_abs", "bound")  # stored as text where JSON has no number for them


def save(result: Result, path: str | os.PathLike[str]) -> None:
    settings, pairs = result._settings, itertools.permutations(result, 2)
    findings = [asdict(result.finding(a, b, of)) for a, b in pairs for of in sides(result.case)]
    grades = {(name, of): result._judge.grade(result[name], of) for name in result for of in sides(result.case)}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def stored(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            packed, member = pack(value), f"tensors/{len(archive.namelist())}"
            archive.writestr(member, packed.data.data)
            return {"member": member, "dtype": packed.dtype, "shape": packed.shape, "strides": packed.strides}

        manifest = {
            "format": "resizelab result",
            "version": FORMAT,
            "environment": result.environment,
            "case": {"input": stored(result.case.input), **options_of(result.case)},
            "settings": {key: getattr(settings, key) for key in ("names", "backend", "dynamic", "swapped", "threads")}
            | {"options": settings.options, "custom": list(settings.custom), "timeout": repr(float(settings.timeout))},
            "runs": [{key: stored(value) for key, value in vars(result[name]).items()} for name in result],
            "grades": [{"name": name, "of": of, **grade._asdict()} for (name, of), grade in grades.items() if grade],
            "findings": [f | {key: repr(f[key]) for key in _FLOATS if not math.isfinite(f[key])} for f in findings],
        }
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1, default=repr))


def load(path: str | os.PathLike[str]) -> Result:
    """Read a file written by `result.save`, onto the CPU. A damaged or newer file raises ValueError."""
    found = find_path(path)
    try:
        with zipfile.ZipFile(found) as archive:
            if _MANIFEST not in archive.namelist():
                raise ValueError(f"It is not a resizelab result: it has no {_MANIFEST}.")
            if archive.getinfo(_MANIFEST).file_size > 2**28:
                raise ValueError(f"It is damaged: {_MANIFEST} is impossibly large.")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != "resizelab result" or type(manifest["version"]) is not int:
                raise ValueError("It is not a resizelab result.")
            if not 1 <= manifest["version"] <= FORMAT:
                raise ValueError(
                    f"It has format version {manifest['version']}, newer than the {FORMAT} that this release reads. "
                    "Upgrade resizelab."
                )
            return _rebuild(manifest, archive)
    except Exception as error:
        known = type(error) is ValueError
        why = str(error) if known else f"It is damaged, truncated or not a resizelab result ({error!r})."
        raise ValueError(f"'{found.name}' cannot be loaded. {why}") from error


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}


def _read_tensor(record: dict[str, Any], archive: zipfile.ZipFile) -> Packed:
    dtype, shape, strides = record["dtype"], tuple(record["shape"]), tuple(record["strides"])
    if dtype not in DTYPES + OTHER_DTYPES or not all(type(n) is int and n >= 0 for n in shape + strides):
        raise ValueError("It is damaged: a tensor has an impossible dtype, shape or stride.")
    check_size("A tensor in it", shape[2:], math.prod(shape[:2]))
    size = span(shape, strides) * getattr(torch, dtype).itemsize
    if archive.getinfo(record["member"]).file_size != size or size > 8 * limits.elements:
        raise ValueError("It is damaged: a tensor's data does not match its shape, or is past the limit of elements.")
    return Packed(dtype, shape, strides, np.frombuffer(archive.read(record["member"]), np.uint8).copy())


def _rebuild(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Result:
    options = _tuples(manifest["case"])
    case = restore(_read_tensor(options.pop("input"), archive), options)
    check_call(case, saved=True)
    runs = {}
    for record in map(_tuples, manifest["runs"]):
        record |= {key: _read_tensor(record[key], archive).unpack() for key in ("output", "grad") if record[key]}
        runs[record["name"]] = Run(**record)
    saved = _tuples(manifest["settings"])
    saved.update(custom=dict.fromkeys(saved["custom"]), timeout=float(saved["timeout"]))
    judge = Judge(case)
    for record in map(_tuples, manifest["grades"]):
        judge.remember(record.pop("name"), record.pop("of"), Grade(**record))
    exact = runs["reference"].output
    if exact is None or exact.shape != (*case.input.shape[:2], *case.output_size):
        raise ValueError("It is damaged: the reference does not fit the case.")
    judge.problem().expected = exact.numpy()
    result = Result(case, Settings(**saved), runs, judge, dict(manifest["environment"]))
    for record in map(_tuples, manifest["findings"]):
        record |= {key: float(record[key]) for key in _FLOATS}
        finding = Finding(**record)
        result._findings[finding.a, finding.b, finding.of] = finding
    return result


def rerun(
    old: Result, custom: Mapping[str, Callable[..., Any]] | None, decomposition: Callable[..., Any] | None
) -> Result:
    case, settings = old.case, old._settings
    check_call(case)
    if old.environment["device"].startswith("cuda") and torch.cuda.is_available():
        case = case.replace(input=exact_copy(case.input, device="cuda"))
    given = schedule.make_settings([], custom=custom, decomposition=decomposition)
    backend = settings.backend_function
    if not backend and "compiled" in settings.names:
        backend = schedule.ship_backend(settings.backend)
    settings = replace(
        settings,
        names=tuple(dict.fromkeys(settings.names + given.names)),
        custom=settings.custom | given.custom,
        swapped=settings.swapped or given.swapped,
        decomposition=given.decomposition or settings.decomposition,
        backend_function=backend,
        threads=given.threads,
    )
    here = environment(case, settings.threads)
    changed = {key: value for key, value in old.environment.items() if here.get(key, value) != value}
    # A kernel of another build, or on another machine, is not the same kernel: there, equality does prove something.
    mark = SAVED * bool(changed.keys() & {"torch", "device", "cpu_capability", "system"})
    earlier = {
        run.name + SAVED: replace(
            run,
            name=run.name + SAVED,
            kernels=tuple(kernel + mark for kernel in run.kernels),
            grad_kernels=tuple(kernel + mark for kernel in run.grad_kernels),
        )
        for run in map(old.__getitem__, old._settings.names)
    }
    result = Result(case, settings, timed_runs(case, settings) | earlier)
    result.environment |= {key + SAVED: value for key, value in changed.items()}
    return result
