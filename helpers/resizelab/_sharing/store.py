"""The saved format: a ZIP of JSON and raw tensor bytes, with no pickle. docs/format.md describes it."""

import itertools
import json
import math
import os
import zipfile
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from .._case.case import DTYPES, OTHER_DTYPES, check_call, options_of, restore, sides
from .._case.images import find_path
from .._case.limits import check_size, limits
from .._case.tensors import Packed, pack, span
from .._judge.comparison import Comparison
from .._judge.findings import Finding
from .._judge.grades import Grade
from .._probes.comparing import make_judge
from .._probes.fixes import with_fix
from .._runners import catalogue
from .._runners.run import Run
from .._runners.runner import Compiler, Conditions, Settings, Shipped
from .files import replacing

FORMAT = 1
_MANIFEST = "result.json"
_FLOATS = ("max_abs", "bound")  # stored as text where JSON has no number for them


def save(result: Comparison, path: str | os.PathLike[str]) -> None:
    pairs = itertools.permutations(result, 2)
    findings = [asdict(with_fix(result, a, b, of)) for a, b in pairs for of in sides(result.case)]
    grades = {(name, of): result.judge.grade(result[name], of) for name in result for of in sides(result.case)}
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
            "settings": _settings_record(result.settings),
            "runs": [{key: stored(value) for key, value in vars(result[name]).items()} for name in result],
            "grades": [{"name": name, "of": of, **grade._asdict()} for (name, of), grade in grades.items() if grade],
            "findings": [f | {key: repr(f[key]) for key in _FLOATS if not math.isfinite(f[key])} for f in findings],
        }
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1, default=repr))


def _settings_record(settings: Settings) -> dict[str, Any]:
    compiler, runners = settings.compiler, settings.runners
    return {
        "names": [name for name, runner in runners.items() if not runner.is_earlier],
        "custom": [
            name for name, runner in runners.items() if runner.function and name not in catalogue.BUILT_IN_NAMES
        ],
        "swapped": settings.decomposition is not None,
        "backend": compiler.backend,
        "dynamic": compiler.dynamic,
        "options": compiler.options,
        "threads": settings.conditions.threads,
        "timeout": repr(float(settings.conditions.timeout)),
    }


def _read_settings(record: dict[str, Any], runs: dict[str, Run]) -> Settings:
    absent = Shipped("...", absent=True)
    compiler = Compiler(record["backend"], record["dynamic"], record["options"])
    decomposition = absent if record["swapped"] else None
    known = catalogue.built_in(compiler, decomposition)
    known |= {name: catalogue.users(name, absent, claims_torch=True) for name in record["custom"]}
    runners = {
        name: known[name] if name in record["names"] else catalogue.earlier(name, run.ran != "library")
        for name, run in runs.items()
        if name != "reference"
    }
    return Settings(runners, compiler, decomposition, Conditions(float(record["timeout"]), record["threads"]))


def load(path: str | os.PathLike[str]) -> Comparison:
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


def _rebuild(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Comparison:
    options = _tuples(manifest["case"])
    case = restore(_read_tensor(options.pop("input"), archive), options)
    check_call(case, saved=True)
    runs = {}
    for record in map(_tuples, manifest["runs"]):
        record |= {key: _read_tensor(record[key], archive).unpack() for key in ("output", "grad") if record[key]}
        runs[record["name"]] = Run(**record)
    settings = _read_settings(manifest["settings"], runs)
    judge = make_judge(case, settings)
    for record in map(_tuples, manifest["grades"]):
        judge.remember(record.pop("name"), record.pop("of"), Grade(**record))
    exact = runs["reference"].output
    if exact is None or exact.shape != (*case.input.shape[:2], *case.output_size):
        raise ValueError("It is damaged: the reference does not fit the case.")
    judge.problem().expected = exact.numpy()
    result = Comparison(judge, settings, runs, dict(manifest["environment"]))
    for record in map(_tuples, manifest["findings"]):
        record |= {key: float(record[key]) for key in _FLOATS}
        finding = Finding(**record)
        result.findings[finding.a, finding.b, finding.of] = finding
        result.fix_sought.add((finding.a, finding.b, finding.of))
    return result
