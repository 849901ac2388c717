"""Grades and findings as the saved format holds them."""

import math
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from ..._judge.explanation import Explanation, Fact, Tap
from ..._judge.findings import Finding
from ..._judge.grade import Grade
from ..._referee.bound import Arithmetic

_FLOATS = ("max_abs", "bound")  # stored as text where JSON has no number for them
# The fields of an `Arithmetic` that a grade can earn.
_ALLOWANCES = ("row_wide", "any_step", "wide_sums", "slack", "tiny")
_OLD_EVIDENCE = ("words", "others", "within", "asked_again", "onnx", "where", "how", "measured")


def finding_record(finding: Finding) -> dict[str, Any]:
    record: dict[str, Any] = asdict(finding)
    record |= {"lead": finding.explanation.lead, "facts": finding.explanation.facts}
    return record | {key: repr(record[key]) for key in _FLOATS if not math.isfinite(record[key])}


def read_finding(record: dict[str, Any]) -> Finding:
    record["explanation"] = Explanation(record.pop("lead"), _read_facts(record.pop("facts")))
    record |= {key: float(record[key]) for key in _FLOATS}
    return Finding(**record)


def grade_record(graded: Grade) -> dict[str, Any]:
    record = graded._asdict()
    del record["fit"], record["arithmetic"]
    return record | {key: getattr(graded.arithmetic, key) for key in _ALLOWANCES if graded.arithmetic}


def read_grade(record: dict[str, Any], usual: Arithmetic) -> Grade:
    earned = {key: record.pop(key) for key in _ALLOWANCES if key in record}
    record["facts"] = tuple(_read_facts(record["facts"]))
    return Grade(**record, arithmetic=usual._replace(**earned))


def _read_facts(records: Any) -> Iterator[Fact]:
    for topic, text, taps in records:
        taps = tuple(
            Tap(tuple(map(int, index)), float(measured), float(expected)) for index, measured, expected in taps
        )
        yield Fact(str(topic), str(text), taps)


def verdicts_from_version_4(manifest: dict[str, Any]) -> None:
    """Up to version 4, an explanation was one paragraph, and a grade held the pieces of its sentences."""
    for finding in manifest["findings"]:
        finding |= {"lead": finding["explanation"], "facts": []}
    for grade in manifest["grades"]:
        old = {key: grade.pop(key, None) for key in (*_OLD_EVIDENCE, "fit")}
        grade |= _lead_and_facts(grade, old)


def _lead_and_facts(grade: dict[str, Any], old: dict[str, Any]) -> dict[str, Any]:
    """They are said again when a loaded result is set beside its rerun."""
    lead, *rest = dict.fromkeys(old["words"] or [f"differs from the reference {old['where'] or 'in places'}"])
    if grade.get("unsteady"):
        lead = "gives different results for the same input"
    elif old["words"] and old["within"] is not None and not old["asked_again"]:
        lead = f"is consistent with a resize that {lead}"
        grade["only_here"] = False
    facts = [Fact("Cause", f"It also {words}.") for words in rest]
    facts += [Fact("Measured", sentence) for sentence in old["measured"] or ()]
    facts += [Fact("Values", f"The wrong values are {old['how']}.")] if old["how"] else []
    facts += [Fact("Or else", f"This size cannot tell that from a resize that {said}.") for said in old["others"] or ()]
    return {"lead": lead, "facts": [*facts, Fact("ONNX", old["onnx"] or "")]}
