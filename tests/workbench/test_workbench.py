"""The workbench, without a browser."""

import gc
import html
import queue
import re
import weakref

import pytest
import torch

import resizelab as rl
from resizelab._cancelling import checkpoint
from resizelab._instruments import installed
from resizelab._instruments.workbench import widget as workbench
from resizelab._instruments.workbench.listing import breakages, highlighted
from support import noise

CASE = rl.Case(noise(1, 1, 9, 11), mode="bilinear", size=(13, 17))


def typed(bench, text):
    edits = [{"op": op, "source": source} for op, source in (bench._edits | {bench._op: text}).items()]
    bench._answer({"kind": "run", "edits": edits, "compiles": False})
    bench.wait()
    return bench._view.report


@pytest.mark.parametrize(
    "case",
    [
        CASE,
        *(
            pytest.param(CASE.replace(**changes), marks=pytest.mark.slow)
            for changes in (
                dict(align_corners=True),
                dict(input=noise(1, 3, 20, 30).byte()),
                dict(mode="bicubic"),
                dict(mode="nearest"),
                dict(mode="nearest-exact"),
                dict(mode="area"),
            )
        ),
    ],
    ids=repr,
)
def test_every_breakage_on_offer_breaks_it(case):
    source = rl.decomposition(case).source
    assert breakages(case, source) and not breakages(case, "def other(x, size): ...")
    for label, edits in breakages(case, source).items():
        edited = rl.decomposition(case)
        for old, new in edits.items():
            edited = edited.edit(old, new)
        result = rl.compare(case, runners=["decomposed"], decomposition=edited)
        assert result.finding("decomposed").verdict == "defect", label


def test_the_steps_of_a_cancelled_edit_are_freed(monkeypatch):
    """Python's own collector counts objects and not bytes, so it can leave a few large ones for a long time."""
    bench = rl.workbench(CASE)
    bench.wait()
    shown = queue.Queue()

    def until_the_next_edit(runs):
        shown.put(weakref.ref(bench._walk))
        runs._job.cancelled.wait()
        checkpoint()

    monkeypatch.setattr(workbench.Runs, "complete", until_the_next_edit)
    walks = []
    gc.disable()
    try:
        for number in range(5):
            edit = {"op": bench._op, "source": f"{bench.decomposition.source}UNUSED = {number}\n"}
            bench._answer({"kind": "run", "edits": [edit], "compiles": False})
            walks.append(shown.get(timeout=60))
        assert [walk() for walk in walks[:3]] == [None] * 3
    finally:
        gc.enable()
        bench.close()


def test_errors_show_at_their_line_and_the_text_stays(monkeypatch):
    monkeypatch.setattr(workbench, "_LEAST_TIMEOUT", 1)
    bench = rl.workbench(CASE)
    source = bench.decomposition.source
    line = source[: source.index("result = vs[0]")].count("\n") + 1
    for new, verdict, at in [
        ("result = = vs", "error", line),
        ("result = vs[9]", "error", line),
        ("while True: pass", "timeout", line),
    ]:
        report = typed(bench, text := source.replace("result = vs[0]", new))
        assert (report["panel"]["verdict"], report["error_line"], bench.decomposition.source) == (verdict, at, text)
    assert f"on line {line}, and may be in an endless loop" in report["panel"]["blank"]
    assert bench._png()[1].endswith(bench._listing()["diff"].strip())
    assert typed(bench, source)["panel"]["verdict"] == "rounding"


def test_each_mode_keeps_its_edit_and_the_copied_code_repeats_it(monkeypatch):
    bench = rl.workbench()
    bench._controls.amount = "40x30"
    report = typed(bench, text := bench.decomposition.edit("result = vs[0]", "result = vs[0] * 0.5  # \\ '''").source)
    assert report["panel"]["causes"] == "gain"
    assert report["budget"][0]["source"] == "logic" and "mul" in report["change"]
    exec(bench._listing()["python"], scope := {})
    assert scope["bench"].decomposition.source == text
    assert scope["bench"].wait()["decomposed"].output.equal(bench.wait()["decomposed"].output)
    bench._controls.mode = "nearest"
    assert "nearest" in bench.decomposition.source and not bench.wait().finding("decomposed").blamed
    bench._controls.mode = "bilinear"
    assert bench.decomposition.source == text
    monkeypatch.setattr(installed, "find_decomposition", lambda op: None)  # as for antialiasing today
    bench._controls.antialias = True
    assert "no decomposition" in bench._view.message and not bench.wait().case.antialias


def test_a_function_opens_as_its_source():
    def halved(input, output_size, align_corners, scales_h=None, scales_w=None):
        return torch.ops.aten.upsample_bilinear2d(input, output_size, align_corners) / 2

    bench = rl.workbench(CASE, halved)
    assert "def halved" in bench.decomposition.source and bench.wait().finding("decomposed").causes == ("gain",)
    bench = rl.workbench(CASE, lambda x, size, mode: torch.nn.functional.interpolate(x, size, mode=mode) + 3)
    assert "def resize(x, size, mode)" in bench.decomposition.source and bench.wait().finding("decomposed").blamed


def test_highlighting_keeps_the_text():
    text = '\n\ndef f(x):  # <b>\n\treturn """a\nb""" $ 1.5\n\n'
    lines = highlighted(text)
    assert [html.unescape(re.sub("<.*?>", "", line)) for line in lines] == text.split("\n")
    assert '<span class="mf">1.5</span>' in lines[4]


@pytest.mark.slow
def test_one_click_compiles_the_edit():
    bench = rl.workbench(CASE, rl.decomposition(CASE).edit("result = vs[0]", "result = vs[0] + 123"))
    bench._answer({"kind": "run", "compiles": True})
    assert bench.wait()["compiled"].ran == "generated"
    table, edits, torchs = bench._view.report["compiled"].split("The generated code")
    rows = [re.sub("<.*?>", " ", row.partition("</tr>")[0]).split() for row in table.split("<tr>")[2:]]
    assert [row[:2] for row in rows[:2]] == [["eager", "rounding"], ["torch", "rounding"]] and "×" in rows[1][3]
    assert rows[2] == ["your", "edit", "defect", "(gain)"] and "(123.0)" in edits and "(123.0)" not in torchs
