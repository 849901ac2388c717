"""A Markdown report for a bug tracker."""

import re

import numpy as np

from ..._case.case import arguments_text, describe_input
from ..._case.tensors import to_numpy
from ..._comparing.fixes import with_fix
from ..._judge.comparison import Comparison
from ..._judge.explanation import Explanation
from ..._runners.pytorch import BLANK
from .paths import public_text
from .script import script

_LONGEST = 60_000  # characters of script; trackers refuse much more
_TO_FILL = f"\n\nIt stops at each `{BLANK}`, which stands for a value that may be private. Fill those in first."


def escaped(value: object) -> str:
    """Names and messages stay text: nothing in them becomes a tag, a link, a mention or a table cell."""
    flat = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;").replace("@", "&#64;")
    return re.sub(r"([\\`*|~$]|(?<!\w)_|_(?!\w)|\](?=[(\[]))", r"\\\1", flat)


def markdown(explanation: Explanation) -> str:
    facts = "\n".join(f"- {escaped(fact.text)}" for fact in explanation.facts)
    return f"{escaped(explanation.lead)}\n\n{facts}".rstrip()


def fenced(code: str, language: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def report(result: Comparison, a: str, b: str, of: str | None) -> str:
    of = result.side_at_fault(a, b, of)
    case = result.case
    source = script(result, a, b, of, public=True)
    finding = with_fix(result, a, b, of)
    shown = {"input": case.input} | {name: result[name].values(of) for name in dict.fromkeys((a, b, "reference"))}
    values = []
    for name, tensor in shown.items():
        text = "none"
        if tensor is not None:
            text = np.array2string(to_numpy(tensor), 110, 6, True, threshold=100, edgeitems=2)
            if finding.worst and name != "input" and tensor.shape == result.judge.problem(of).expected.shape:
                text += f"\nat {list(finding.worst)}: {tensor[finding.worst].item()!r}"
        values.append(f"{name}:\n{text}")
    advice = "\n\nThe script is too long for most trackers. `result.shrink` finds a smaller case."
    causes = f" ({', '.join(finding.causes)})" if finding.causes else ""
    versions = (f"- {escaped(key)}: {escaped(public_text(key, value))}" for key, value in result.environment.items())
    parts = [
        f"## `interpolate`: {escaped(a)} against {escaped(b)}, {finding.verdict}{causes}",
        f"`F.interpolate` on {describe_input(case)} with strides {case.input.stride()}: `{arguments_text(case)}`.",
        markdown(finding.explanation) + (advice if len(source) > _LONGEST else ""),
        "### Script" + (_TO_FILL if BLANK in source else ""),
        fenced(source, "python"),
        "### Gradients" if of == "grad" else "### Values",
        fenced("\n\n".join(values), "text"),
        "### Versions",
        "\n".join(versions),
    ]
    return "\n\n".join(parts) + "\n"
