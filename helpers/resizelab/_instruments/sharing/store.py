"""The saved format: a ZIP of JSON and raw tensor bytes, with no pickle. docs/format.md describes it.

Each earlier version lacks all that the later ones do, and more:

4. `lead` and `facts`, and the tensors' `offset`. An explanation is one paragraph. A grade has the `words` of its
   causes, and the sentences on what was `measured`.
3. `torch` and `traced_on`, and the runs' `failure`, `compiled_for`, `wrote_to_input` and `later_failure`.
2. `measured`. Its case has a `palette`, which is passed over.
1. `deterministic`, `libraries`, `printed`, `repeated`, `beyond`, `fix_sought` and the grades' evidence.
"""

import ast
import itertools
import json
import math
import os
import re
import zipfile
from functools import partial
from typing import Any

import numpy as np
import torch

from ..._case.case import ALL_DTYPES, OPTIONS, check_call, options_of, restore, sides
from ..._case.images import find_path
from ..._case.limits import check_size, limits
from ..._case.tensors import ALIGNMENT, Packed, exact_copy, pack, span
from ..._comparing.comparing import make_judge
from ..._judge.comparison import Comparison
from ..._runners import catalogue
from ..._runners.run import Run
from ..._runners.runner import Compiler, Conditions, Settings, Shipped
from ..._torch.compiling import Traced
from ..._torch.state import Setting, text_of
from .files import replacing
from .verdicts import finding_record, grade_record, read_finding, read_grade, verdicts_from_version_4

FORMAT = 5
_MANIFEST = "result.json"
_TENSORS = ("output", "grad", "repeated")


def save(result: Comparison, path: str | os.PathLike[str]) -> None:
    pairs = itertools.permutations(result, 2)
    keys = [(a, b, of) for a, b in pairs for of in sides(result.case)]
    findings = [finding_record(result.finding(*key)) | {"fix_sought": key in result.fix_sought} for key in keys]
    grades = {(name, of): result.judge.grade(result[name], of) for name in result for of in sides(result.case)}
    with replacing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:

        def stored(value: Any) -> Any:
            if not isinstance(value, torch.Tensor):
                return value
            packed = pack(exact_copy(value))  # a result that an older release saved has values in its gaps
            member = f"tensors/{len(archive.namelist())}"
            archive.writestr(member, packed.data.data)
            layout = {"shape": packed.shape, "strides": packed.strides, "offset": packed.offset}
            return {"member": member, "dtype": packed.dtype, **layout}

        manifest = {
            "format": "resizelab result",
            "version": FORMAT,
            "environment": result.environment,
            "case": {"input": stored(result.case.input), **options_of(result.case)},
            "settings": _settings_record(result.settings),
            "runs": [{key: stored(value) for key, value in vars(result[name]).items()} for name in result],
            "grades": [
                {"name": name, "of": of, **grade_record(grade)} for (name, of), grade in grades.items() if grade
            ],
            "findings": findings,
        }
        archive.writestr(_MANIFEST, json.dumps(manifest, indent=1, default=text_of))


def _settings_record(settings: Settings) -> dict[str, Any]:
    compiler = settings.compiler
    conditions = settings.conditions
    return {
        "names": [name for name, runner in settings.runners.items() if not runner.is_earlier],
        "libraries": [name for name, runner in settings.runners.items() if not runner.claims_torch],
        "swapped": settings.decomposition is not None,
        "backend": compiler.backend,
        "dynamic": compiler.dynamic,
        "options": compiler.options,
        "threads": conditions.threads,
        "deterministic": conditions.deterministic,
        "torch": {setting.name: setting.text for setting in conditions.settings},
        "traced_on": compiler.traced_on,
        "timeout": repr(float(conditions.timeout)),
    }


def _read_settings(record: dict[str, Any], runs: dict[str, Run]) -> Settings:
    absent = Shipped("...", absent=True)
    compiler = Compiler(record["backend"], record["dynamic"], record["options"], traced_on=_traced(record["traced_on"]))
    changed = tuple(itertools.starmap(Setting, record["torch"].items()))
    conditions = Conditions(float(record["timeout"]), int(record["threads"]), int(record["deterministic"]), changed)
    settings = Settings({}, compiler, absent if record["swapped"] else None, conditions)
    built_in = catalogue.built_in(settings)
    runners = []
    for name, run in list(runs.items())[1:]:
        users = partial(catalogue.users, name, claims_torch=name not in record["libraries"])
        if name not in record["names"]:
            runners.append(users(is_earlier=True))
        elif run.ran == "recorded" and run.output is not None:
            runners.append(users(recorded=pack(run.output)))
        else:
            runners.append(built_in.get(name) or users(function=absent))
    return settings.with_runners(runners)


def _traced(record: Any) -> Traced | None:
    return record and Traced(*(tuple(map(int, numbers)) for numbers in record))


def _from_version_1(manifest: dict[str, Any]) -> None:
    """Version 1 had no libraries of the user's, and looked for every fix before it saved."""
    libraries = [run["name"] for run in manifest["runs"] if run["ran"] == "library"]
    manifest["settings"] |= {"libraries": libraries, "deterministic": 0}
    outside = {(grade["name"], grade["of"]): grade["outside"] for grade in manifest["grades"]}
    for finding in manifest["findings"]:
        beyond = max(outside.get((finding[side], finding["of"]), 0) for side in "ab")
        finding |= {"fix_sought": True, "beyond": beyond}


def _from_version_3(manifest: dict[str, Any]) -> None:
    """Up to version 3, what a function did besides giving its output was only in its message."""
    manifest["settings"] |= {"torch": {}, "traced_on": None}
    for run in manifest["runs"]:
        run["wrote_to_input"] = "It wrote to its input" in run["message"]
        run["later_failure"] = run["message"].partition("A later call on the same input failed. ")[2]


def _from_version_4(manifest: dict[str, Any]) -> None:
    """Up to version 4, a setting that is no literal had its whole repr, which may hold a token."""
    for texts in manifest["settings"]["torch"], manifest["environment"]:
        for name in [name for name in texts if ".config." in name]:
            try:
                ast.literal_eval(texts[name])
            except (ValueError, SyntaxError):
                texts[name] = "<{}>".format(*re.findall(r"[\w.]+", texts[name])[:1] or ["object"])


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
            if manifest["version"] == 1:
                _from_version_1(manifest)
            if manifest["version"] <= 3:
                _from_version_3(manifest)
            if manifest["version"] <= 4:
                _from_version_4(manifest)
                verdicts_from_version_4(manifest)
            return _rebuild(manifest, archive)
    except Exception as error:
        known = type(error) is ValueError
        why = str(error) if known else f"It is damaged, truncated or not a resizelab result ({error!r})."
        raise ValueError(f"'{found.name}' cannot be loaded. {why}") from error


def _tuples(record: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in record.items()}


def _read_tensor(record: dict[str, Any], archive: zipfile.ZipFile) -> Packed:
    dtype = record["dtype"]
    shape = tuple(record["shape"])
    strides = tuple(record["strides"])
    offset = record.get("offset", 0)  # up to version 4 there was none
    is_counted = all(type(n) is int and n >= 0 for n in (*shape, *strides, offset))
    if dtype not in ALL_DTYPES or not is_counted or offset > ALIGNMENT:
        raise ValueError("It is damaged: a tensor has an impossible dtype, shape, stride or offset.")
    check_size("A tensor in it", shape[2:], math.prod(shape[:2]))
    size = span(shape, strides) * getattr(torch, dtype).itemsize
    if archive.getinfo(record["member"]).file_size != size or size > 8 * limits.elements:
        raise ValueError("It is damaged: a tensor's data does not match its shape, or is past the limit of elements.")
    return Packed(dtype, shape, strides, np.frombuffer(archive.read(record["member"]), np.uint8).copy(), offset)


def _rebuild(manifest: dict[str, Any], archive: zipfile.ZipFile) -> Comparison:
    options = _tuples(manifest["case"])
    packed = _read_tensor(options["input"], archive)
    case = restore(packed, {name: options[name] for name in OPTIONS})
    check_call(case, saved=True)
    runs = {}
    for record in map(_tuples, manifest["runs"]):
        record |= {key: _read_tensor(record[key], archive).unpack() for key in _TENSORS if record.get(key)}
        record["traced_on"] = _traced(record.get("traced_on"))
        runs[record["name"]] = Run(**record)
    settings = _read_settings(manifest["settings"], runs)
    judge = make_judge(case, settings)
    judge.device = manifest["environment"]["device"]
    for record in map(_tuples, manifest["grades"]):
        name, of = record.pop("name"), record.pop("of")
        judge.remember(name, of, read_grade(record, judge.problem(of).arithmetic))
    exact = runs["reference"].output
    if exact is None or exact.shape != (*case.input.shape[:2], *case.output_size):
        raise ValueError("It is damaged: the reference does not fit the case.")
    judge.problem().expected = exact.numpy()
    result = Comparison(judge, settings, runs, dict(manifest["environment"]))
    for record in map(_tuples, manifest["findings"]):
        fix_sought = record.pop("fix_sought")
        finding = read_finding(record)
        result.findings[finding.a, finding.b, finding.of] = finding
        if fix_sought:
            result.fix_sought.add((finding.a, finding.b, finding.of))
    result.is_loaded = True
    return result
