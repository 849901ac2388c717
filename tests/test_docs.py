"""The manual's examples run, and its links lead somewhere."""

import re
from pathlib import Path

import pytest

import resizelab as rl
from resizelab import teach
from resizelab._causes import effects
from resizelab._cli import _parser
from support import after, assert_defect, judge_here, noise

ROOT = Path(__file__).parents[1]
README = pytest.param(ROOT / "README.md", marks=pytest.mark.slow)  # it runs Inductor


@pytest.mark.parametrize("page", [README, *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name)
def test_examples_and_links(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for field in ("megapixels", "elements", "axis"):  # restored afterwards
        monkeypatch.setattr(rl.limits, field, getattr(rl.limits, field))
    text = page.read_text()
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.S)), {"__name__": "__main__"})
    for line in re.findall(r"^resizelab ([^#\n]*--[^#\n]*)", text, re.M):
        _parser().parse_args(line.split())
    links = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", re.sub(r"(?s)```.*?```", "", text))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_example_of_a_new_cause_is_named(monkeypatch):
    (example,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/developing.md").read_text(), re.S)
    exec(example, scope := dict(vars(effects)))
    case = rl.Case(noise(1, 3, 20, 28), mode="bicubic", size=(31, 19))
    assert_defect(judge_here(after(abs), case))
    monkeypatch.setattr(effects, "OFFERS", (*effects.OFFERS, scope["magnitudes"]))
    assert_defect(judge_here(after(abs), case), "magnitude")


def test_every_public_name_is_documented():
    text = (ROOT / "docs/api.md").read_text()
    members = [name for name in dir(rl.Result) if not name.startswith("_")]
    assert [name for name in (*rl.__all__, *teach.__all__, *members) if not re.search(rf"[`.]{name}\b", text)] == []
