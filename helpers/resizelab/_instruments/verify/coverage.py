"""What a report says besides its failures: what was tried, what was not, and what passed with a remark."""

from collections.abc import Iterator

import pandas as pd

from ..._case.case import WITHOUT_CORNERS
from ..._judge.explanation import Explanation, Fact
from ..._judge.outcome import FAILURES
from ..._judge.wording import counted, joined
from ..._runners.pytorch import takes
from . import counts, promises
from .grading import AS_EAGER
from .repeating import size_of
from .verify import Verification

_MOST_LINES = 8
_MOST_REASONS = 4


def coverage(verification: Verification, table: pd.DataFrame) -> Explanation:
    ran = table[table["status"] != "unsupported"]
    if ran.empty:
        ran = table
    modes = (ran["mode"] + ran["antialias"].map({True: " with antialias", False: ""})).unique().tolist()
    axes = joined([f"{n}-D" for n in ran["input_size"].map(len).unique()])
    dtypes = joined(ran["dtype"].unique().tolist())
    gradients = "with gradients" if ran["requires_grad"].any() else "without gradients"
    base = "eager, or the float64 reference" if verification.against == "eager" else "the float64 reference"
    lead = f"Tried {joined(modes)} in {axes}, in {dtypes}, on {ran['device'].iloc[0]}, {gradients}, against {base}."
    return Explanation(lead, [*_not_covered(verification, table), *_remarks(verification, table), *_compiles(table)])


def _not_covered(verification: Verification, table: pd.DataFrame) -> Iterator[Fact]:
    failed = table["outcome"].isin(FAILURES)
    cases = table["case"][(table["status"] == "ok") | failed]
    if len(cases):
        longest = max(max(*case.input.shape[2:], *case.output_size) for case in cases)
        most = max(map(size_of, cases))
        yield Fact("Largest", f"Nothing ran past {most:,} values in a tensor, or {longest:,} pixels on an axis.")
    if verification.has_stopped_early:
        yield Fact("Not run", "It stopped early, after a timeout or many crashes.")
    yield from (Fact("Not run", f"Not covered: {words}.") for words in verification.not_covered)
    keywords = ["size", "scale_factor"]
    if any(variant.mode not in WITHOUT_CORNERS for variant in verification.variants):
        keywords.append("align_corners")
    lacking = [name for name in keywords if not takes(verification.maker.function, name)]
    if lacking:
        yield Fact("Not sent", f"It takes no {joined(lacking, 'or')}, so no case has that.")
    yield from _declined(verification, table)
    lines = [] if verification.has_failed else verification.unreached_lines()
    if lines is None:
        yield Fact("Not reached", "It calls torch.compile, so which of its lines ran is not known.")
    if lines:
        more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
        listed = "".join(f"\n  {line}" for line in [*lines[:_MOST_LINES], *more])
        yield Fact("Not reached", f"No case reached {'this line' if len(lines) == 1 else 'these lines'}:{listed}")
    has_values = table["input_shape"].map(all) & (table["status"] == "ok")
    undecided = (has_values & (table["outcome"] == "not-compared")).sum()
    if undecided:
        yield Fact("Undecided", f"As it had failed already, {counted(undecided, 'doubtful run')} got no verdict.")


def _declined(verification: Verification, table: pd.DataFrame) -> Iterator[Fact]:
    declined = table[table["outcome"] == "unsupported"]
    if declined.empty:
        return
    levels = {k: counts.levels_of(verification.samples[number]) for k, number in enumerate(table["case_id"])}
    reasons = declined["message"].str.partition("\n")[0].str.removeprefix("NotImplementedError:").str.strip()
    kinds = reasons.str.replace(r"\b\d+\b", "#", regex=True)
    groups = sorted((rows for _, rows in declined.groupby(kinds, sort=False)), key=len, reverse=True)
    for rows in groups[:_MOST_REASONS]:
        reason = reasons[rows.index[0]]
        if reasons[rows.index].nunique() > 1:
            reason = f"as in: {reason}"
        words = f"Declined {counted(len(rows), 'run')}" + (f" ({reason})." if reason else ".")
        factors = counts.count(levels, rows.index) if len(rows) < len(table) else []
        yield Fact("Declined", f"{words} By {factors[0]}." if factors else words)
    if rest := groups[_MOST_REASONS:]:
        runs = counted(sum(map(len, rest)), "more run")
        yield Fact("Declined", f"Declined {runs}, for {counted(len(rest), 'other reason')}: see the table's `message`.")


def _remarks(verification: Verification, table: pd.DataFrame) -> Iterator[Fact]:
    remarks = [broken for row in verification.rows for broken in row.get("remarks", [])]
    spreads = [broken for broken in remarks if broken.promise.check is promises.keeps_nan_under_the_filter]
    if spreads:
        yield Fact("NaN", f"NaN spreads further than in eager, in {counted(len(spreads), 'run')}. {spreads[0].message}")
    if len(remarks) > len(spreads):
        runs = counted(len(remarks) - len(spreads), "run")
        yield Fact("Alias", f"In {runs}, the output shares its memory with the input. Eager's never does.")
    if verification.accepted:
        yield Fact("Accepts", f"It accepts what eager refuses: {joined(verification.accepted)}.")
    yield Fact("Function", verification.maker.function.caveat)
    if verification.configs:
        yield Fact("Triton", f"Each of {len(verification.configs)} autotuning configs was also graded on its own.")
    if (table["ran"] == "kernel").any():
        yield Fact("Kernel", f"Only torch's own kernel ran in {counted((table['ran'] == 'kernel').sum(), 'run')}.")
    conventions = table[table["outcome"] == "convention"]
    is_as_eager = conventions["outcome_causes"].map(lambda causes: AS_EAGER in causes).astype(bool)
    if is_as_eager.any():
        yield Fact("As eager", f"In {counted(is_as_eager.sum(), 'run')}, it leaves the definition as eager does.")
    if not is_as_eager.all():
        causes = joined(list(dict.fromkeys(conventions["outcome_causes"][~is_as_eager].sum())))
        runs = counted((~is_as_eager).sum(), "run")
        yield Fact("Convention", f"In {runs}, it differs only in what torch leaves open ({causes}).")
    wide = table[table["outcome"] == "inconclusive"]
    if len(wide):
        dtypes = joined(wide["dtype"].unique().tolist())
        yield Fact("Inconclusive", f"In {counted(len(wide), 'run')} in {dtypes}, the bound was too wide to decide.")


def _compiles(table: pd.DataFrame) -> Iterator[Fact]:
    """How many there were, and the guard behind each further one. Nothing with no backend."""
    if "compiled_for" not in table:
        return
    runs = table[table["compiled_for"].notna()]
    made = runs[runs["compiled_for"] != ""]
    further = made[made["compiled_for"] != "the first call"]
    lead = (
        f"With dynamic shapes, {counted(len(runs), 'case')} took {counted(len(made), 'compile')}: "
        f"{len(made) - len(further)} for the dtypes and keywords, and {len(further)} where a guard failed."
    )
    yield Fact("Compiles", lead + "".join(f"\n  {row.reason}: {row.compiled_for}" for row in further.itertuples()))
