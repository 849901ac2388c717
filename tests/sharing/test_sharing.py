"""Saved files, scripts and reports."""

import json
import math
import re
import zipfile
from dataclasses import asdict
from itertools import permutations
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from random_cases import random_case

import resizelab as rl
from resizelab._instruments.sharing import store
from script_runner import run_script
from support import QUICK, after, noise, planted

CASE = rl.Case(noise(1, 2, 5, 6), mode="bicubic", size=(7, 4))
NAME = "<img src=x onerror=alert(1)>'''\"\"\"\n```\nimport os; os.abort() $x$ @all"


def same_tensor(a, b):
    if a is None or b is None:
        return a is b
    return (a.dtype, a.stride()) == (b.dtype, b.stride()) and torch.equal(a.nan_to_num(), b.nan_to_num())


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 10))])
def test_a_saved_result_comes_back_whole(tmp_path, seed):
    path = tmp_path / "result.rlz"
    result = rl.compare(random_case(seed), runners=QUICK)
    result.save(path)
    loaded = rl.load(path)
    assert same_tensor(loaded.case.input, result.case.input) and repr(loaded) == repr(result)
    assert loaded.environment == result.environment and list(loaded) == list(result)
    for name in result:
        for key, value in vars(result[name]).items():
            other = getattr(loaded[name], key)
            assert same_tensor(value, other) if key in ("output", "grad") else value == other
    for a, b in permutations(result, 2):
        for of in ("output", "grad"):
            assert repr(asdict(loaded.finding(a, b, of))) == repr(asdict(result.finding(a, b, of)))
            assert loaded.finding(a, b, of).explanation.html() == result.finding(a, b, of).explanation.html()


def test_format_1_still_opens(tmp_path):
    loaded = rl.load(Path(__file__).parents[1] / "data/format-1.rlz")
    x = loaded.case.input
    assert (x.dtype, x.stride(), x[0, :, 0, 0].tolist()) == (torch.bfloat16, (3, 1, 15, 3), [172, 230, 82])
    assert loaded.environment["torch"].startswith("2.13.0") and 'extern "C"' in loaded["compiled"].code
    assert loaded["opencv"].status == "unsupported" and loaded["eager"].grad.shape == x.shape
    assert loaded.finding("mine", "eager").blamed == ("mine",) and loaded.finding("mine").causes == ("alignment",)
    loaded.to_html(tmp_path / "page.html"), loaded.save(tmp_path / "again.rlz")
    assert rl.load(tmp_path / "again.rlz").finding("mine") == loaded.finding("mine")


def test_format_2_still_opens():
    loaded = rl.load(Path(__file__).parents[1] / "data/format-2.rlz")
    verdicts = {name: (loaded[name].ran, loaded.finding(name).verdict) for name in ("mine", "dump", "theirs")}
    assert verdicts == {
        "mine": ("custom", "defect"),
        "dump": ("recorded", "convention"),
        "theirs": ("library", "convention"),
    }
    assert loaded["mine"].printed == "hello\n" and loaded.finding("mine").causes == ("gain",)
    assert loaded.case.input[0, 0, 0, :3].tolist() == [172, 47, 117] and loaded.finding("mine").beyond == 2 * 7 * 4


def test_format_3_still_opens():
    loaded = rl.load(Path(__file__).parents[1] / "data/format-3.rlz")
    assert loaded.finding("mirror").causes == ("flip",) and loaded.case.input[0, 0, 0, :3].tolist() == [172, 47, 117]
    assert "Only row 6 differs" in loaded.finding("mine").explanation
    assert "Only row 6 differs" in loaded._comparison.judge.grade(loaded["mine"], "output").facts[0].text


def test_format_4_still_opens(tmp_path):
    path = Path(__file__).parents[1] / "data/format-4.rlz"
    loaded, saved = rl.load(path), json.loads(zipfile.ZipFile(path).read("result.json"))
    assert list(loaded) == [run["name"] for run in saved["runs"]] and any(f["causes"] for f in saved["findings"])
    loaded.save(tmp_path / "again.rlz")
    for result in (loaded, rl.load(tmp_path / "again.rlz")):
        for record in saved["findings"]:
            finding = result._comparison.finding(record["a"], record["b"], record["of"])
            assert (finding.verdict, finding.explanation) == (record["verdict"], record["explanation"])
        for record in saved["grades"]:
            graded = result._comparison.judge.grade(result[record["name"]], record["of"])
            said = " ".join([graded.lead, *(fact.text for fact in graded.facts)])
            assert all(words in said for words in (*record["words"], *record["measured"]))


def test_format_5_still_opens():
    loaded = rl.load(Path(__file__).parents[1] / "data/format-5.rlz")
    x, said = loaded.case.input, loaded.finding("mine").explanation
    assert (x.stride(), x.storage_offset(), x[0, 0, 0, :2].tolist()) == ((168, 84, 12, 1), 14, [70, 216])
    assert said.lead.startswith("mine is wrong in row 6") and "<img" in said.html()
    assert [round(tap.measured, 6) for fact in said.facts for tap in fact.taps] == [0.75, 0, 0.25, 0]


def test_a_loaded_result_asks_for_code_and_lies_beside_its_rerun(tmp_path):
    rl.compare(CASE, runners=["eager", "pillow"], custom={"mine": planted(a=-0.5)}).save(tmp_path / "old.rlz")
    loaded = rl.load(tmp_path / "old.rlz")
    for needs_code in (
        loaded.rerun,
        lambda: loaded.weights("mine"),
        lambda: loaded.shrink("mine"),
        lambda: loaded.script("mine"),
    ):
        with pytest.raises(ValueError, match="holds no code"):
            needs_code()
    both = loaded.rerun(custom={"mine": planted()})
    assert list(both)[1:3] == ["eager", "eager (saved)"] and both.finding("eager", "eager (saved)").max_abs == 0
    assert both.finding("mine", "mine (saved)").blamed == ("mine (saved)",)
    assert both.finding("pillow (saved)").verdict == "convention"
    loaded.environment["torch"] = "2.11.0"
    upgraded = loaded.rerun(custom={"mine": planted()})
    assert [r.finding("eager", "eager (saved)").verdict for r in (both, upgraded)] == ["same-kernel", "identical"]
    assert upgraded.environment["torch (saved)"] == "2.11.0"
    assert "Changed since it was saved: mine moved" in repr(both) and "from defect to rounding" in repr(both)
    twice = both.rerun(custom={"mine": planted(a=-0.5)})
    assert "Nothing has changed" in repr(twice) and twice["mine (saved)"].output.equal(loaded["mine"].output)
    both.save(tmp_path / "both.rlz")
    assert list(rl.load(tmp_path / "both.rlz")) == list(both)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    result, path = rl.compare(CASE, runners=["eager"]), tmp_path / "result.rlz"
    result.save(path)
    before = path.read_bytes()
    monkeypatch.setattr(store.json, "dumps", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        result.save(path)
    assert path.read_bytes() == before and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("writer", ["save", "to_html"])
def test_a_protected_file_is_kept_and_errors_name_the_users_file(tmp_path, monkeypatch, writer):
    write, path = getattr(rl.compare(CASE, runners=["eager"]), writer), tmp_path / "kept"
    path.write_text("kept")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match="kept': it is write-protected"):
        write(path)

    def refuse(source, target):
        raise OSError(28, "No space left on device", source)

    path.chmod(0o644)
    monkeypatch.setattr("os.replace", refuse)
    with pytest.raises(OSError, match=r"kept': No space left on device\.$"):
        write(path)
    assert path.read_text() == "kept" and list(tmp_path.iterdir()) == [path]


def test_damaged_and_newer_files_name_their_cause(tmp_path):
    path, bad = tmp_path / "good.rlz", tmp_path / "bad.rlz"
    rl.compare(CASE, runners=["eager"]).save(path)

    def edited(change):
        with zipfile.ZipFile(path) as source, zipfile.ZipFile(bad, "w") as target:
            manifest = json.loads(source.read("result.json"))
            change(manifest)
            for name in source.namelist():
                target.writestr(name, json.dumps(manifest) if name == "result.json" else source.read(name))
        return bad.read_bytes()

    data = path.read_bytes()
    for content, cause in [
        (b"", "damaged"),
        (data[: len(data) // 2], "damaged"),
        (data[:60] + bytes([data[60] ^ 255]) + data[61:], "damaged"),
        (edited(lambda m: m.update(version=store.FORMAT + 1)), "newer"),
        (edited(lambda m: m.pop("runs")), "damaged"),
        (edited(lambda m: m["case"]["input"].update(strides=[10**6] * 4)), "does not match"),
        (edited(lambda m: m["case"]["input"].update(dtype="load")), "impossible"),
        (edited(lambda m: m["case"].update(size=[9, 9])), "does not fit"),
        (edited(lambda m: m["runs"][1]["output"].update(shape=[1, 1, 10**6, 10**6])), "limit"),
    ]:
        bad.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            rl.load(bad)


HALF = 0.5


def helper(y):
    return y + math.sqrt(HALF)


def with_globals(x: torch.Tensor, size, gain=1, **keywords):
    return helper(F.interpolate(x, size=size, **keywords)) * gain


def doubled_backward(x, **keywords):
    y = F.interpolate(x, **keywords)
    return 2 * y - y.detach()


BYTES = rl.Case(noise(1, 3, 20, 28, dtype=torch.uint8), mode="bilinear", size=(31, 19))


@pytest.mark.parametrize(
    "case, function, pair, code",
    [
        (CASE, None, ("decomposed", "eager"), 0),
        pytest.param(CASE, None, ("compiled", "reference"), 0, marks=pytest.mark.slow),
        (CASE, None, ("pillow", "opencv"), 1),
        (CASE.replace(input=CASE.input.byte()), None, ("opencv", "reference"), 0),
        (CASE.replace(input=noise(2, 3, 60, 70).bfloat16()[:, :, ::2], size=50), None, ("eager", "decomposed"), 0),
        (CASE, with_globals, (NAME, "eager"), 1),
        (CASE, planted(), (NAME, "eager"), 0),
        (CASE, after(lambda y: y.mT), (NAME, "reference"), 1),
        (CASE, lambda x, offset=torch.ones(1), **k: F.interpolate(x, **k) + offset, (NAME, "eager"), 1),  # noqa: B008
        (CASE.replace(requires_grad=True), doubled_backward, (NAME, "eager"), 1),
        (BYTES, lambda x, **k: F.interpolate(x.float(), **k).byte(), (NAME, "reference"), 1),
    ],
    ids=range(11),
)
@pytest.mark.slow
def test_a_script_exits_1_only_while_they_differ(case, function, pair, code):
    runners, custom = [name for name in pair if name != NAME], function and {NAME: function}
    done = run_script(rl.compare(case, runners=runners, backend="aot_eager", custom=custom).script(*pair))
    assert done.code == code and "Traceback" not in done.stderr, done.stderr
    assert done.stdout.count("tensor(") == 2
    last = (done.stdout + done.stderr).splitlines()[-1]
    assert re.fullmatch(r"[1-9]\d* of \d+ values differ.*|The shapes differ.|0 of \d+ values differ.*", last)
    assert last.startswith("0 of") == (code == 0) or "The mean signed error is -0.4" in done.stdout


@pytest.mark.parametrize("case", [CASE, BYTES])
def test_a_script_exits_0_once_the_function_is_mended(case):
    def faulty(x, **keywords):
        return (
            (F.interpolate(x.float(), **keywords) - 0.499).round().to(x.dtype)
            if x.dtype == torch.uint8
            else F.interpolate(x, **keywords) - 0.499
        )

    source = rl.compare(case, runners=[], custom={"mine": faulty}).script("mine")
    assert run_script(source).code == 1
    assert run_script(source.replace(" - 0.499", "")).code == 0


def test_a_script_holds_the_function_as_it_was_when_judged(monkeypatch):
    result = rl.compare(CASE, runners=[], custom={"mine": with_globals, "planted": planted(a=-0.5)})
    monkeypatch.setitem(globals(), "HALF", 0)
    assert "HALF = 0.5" in result.script("mine") and "def helper(y):" in result.script("mine")
    assert "a = -0.5" in result.script("planted") and "pickle" not in result.script("planted")


def test_a_script_sets_the_settings_that_were_in_force():
    def by_the_default_dtype(x, **keywords):
        return F.interpolate(x, **keywords) + (torch.ones(()).dtype != torch.float64)

    torch.set_default_dtype(torch.float64)
    try:
        result = rl.compare(CASE, runners=[], custom={"mine": by_the_default_dtype})
    finally:
        torch.set_default_dtype(torch.float32)
    source = result.script("mine")
    assert "torch.set_default_dtype(torch.float64)" in source and run_script(source).code == 0


@pytest.mark.slow
def test_a_script_swaps_the_decomposition_too():
    def nearest(x, size, mode):
        return F.interpolate(x, size=size)

    result = rl.compare(CASE, runners=["eager", "compiled"], backend="aot_eager", decomposition=nearest)
    done = run_script(result.script("compiled", "eager"))
    assert done.code == 1 and "Traceback" not in done.stderr, done.stderr


def test_a_report_holds_everything_and_keeps_names_as_text():
    import mistune

    result = rl.compare(CASE, runners=["eager"], custom={NAME: planted(a=-0.5)})
    report = result.report(NAME, "eager")
    assert "a = -0.5" in report and torch.__version__ in report and "-0.75" in report
    page = mistune.create_markdown(escape=False)(report)
    assert "<img" not in page and page.count("<pre>") == 2 and page.count("<h3>") == 3


def test_a_loaded_result_keeps_the_wider_bound_that_a_run_earned(tmp_path):
    x = 255 * torch.rand((1, 3, 32, 32), generator=torch.Generator().manual_seed(0)) ** 3
    case = rl.Case(x.half(), mode="bilinear", size=(48, 48))
    result = rl.compare(case, runners=[], custom={"mine": lambda x, **call: F.interpolate(x / 255, **call) * 255})
    result.save(tmp_path / "saved")
    before, after = (each._comparison for each in (result, rl.load(tmp_path / "saved")))
    bounds = [comparison.judge.bound(comparison["mine"], "output") for comparison in (before, after)]
    assert (bounds[0] == bounds[1]).all() and (bounds[0] > before.judge.problem().bound).any()
