"""A report is for a public tracker: it holds what the function reads, and nothing else of the user's."""

import argparse
import functools
import importlib
import sys

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from resizelab._instruments.sharing.plain_source import BLANK, plain_source
from script_runner import run_script
from support import noise, run_mine

SECRET = "hun" + "ter2"
CONFIG = {"resize": {"corners": True, "key": SECRET}, "corners": True, "token": SECRET, "pin": 24681357}
ARGUMENTS = argparse.Namespace(corners=True, token=SECRET, config=CONFIG)
PAIR = [True, SECRET]
KEYWORDS = {"align_corners": True}
X = noise(1, 1, 4, 5)
CALL = dict(size=(7, 6), mode="bilinear")


def aligned(x, corners, token=None, pin=None, **call):
    return F.interpolate(x, call["size"], mode=call["mode"], align_corners=corners)


def by_helper(x, **call):
    """This mention of CONFIG["token"] reads nothing."""
    return aligned(x, CONFIG["corners"], **call) if CONFIG["resize"]["corners"] else x


def by_default(x, config=CONFIG, *, token=SECRET, **call):
    return aligned(x, config["corners"], **call)


def by_closure(config):
    return lambda x, **call: aligned(x, config.get("corners", False) or config.get("absent"), **call)


def given_first(arguments, x, **call):
    return aligned(x, arguments.corners, **call)


class Resize(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.arguments = ARGUMENTS

    def forward(self, x, **call):
        return aligned(x, self.arguments.corners, **call)


READERS = {
    "a helper and two items": by_helper,
    "attributes": lambda x, **call: aligned(x, ARGUMENTS.config["corners"] and ARGUMENTS.corners, **call),
    "a list": lambda x, **call: aligned(x, PAIR[-2], **call),
    "keywords": lambda x, **call: F.interpolate(x, **call, **KEYWORDS),
    "defaults": by_default,
    "a closure": by_closure(dict(CONFIG)),
    "a partial's keywords": functools.partial(aligned, corners=True, token=SECRET, other=SECRET),
    "a partial's argument": functools.partial(given_first, ARGUMENTS),
    "a partial of torch's": functools.partial(F.interpolate, align_corners=True),
    "a module": Resize(),
}
UNTOLD = {
    "passed on": (lambda x, **call: by_default(x, CONFIG, **call), "CONFIG"),
    "spread": (lambda x, **call: aligned(x, **CONFIG, **call), "CONFIG"),
    "a key that is worked out": (lambda x, **call: aligned(x, CONFIG[call["mode"]], **call), "CONFIG"),
    "a list with text": (lambda x, **call: aligned(x, all(PAIR), **call), "PAIR"),
    "a part": (lambda x, **call: aligned(x, bool(ARGUMENTS.config), **call), "ARGUMENTS_config"),
    "a tensor": (lambda x, **call: aligned(x + X, True, **call), "X"),
}


def public(function):
    source = plain_source(function, public=True)
    assert SECRET not in source and "24681357" not in source
    return source


@pytest.mark.parametrize("name", READERS)
def test_public_source_computes_the_same_from_what_is_read(name):
    exec(public(READERS[name]), scope := {})
    assert scope["function"](X, **CALL).equal(F.interpolate(X, **CALL, align_corners=True))


@pytest.mark.parametrize("name", UNTOLD)
def test_what_cannot_be_told_is_a_named_blank(name):
    function, blank = UNTOLD[name]
    assert f"\n{blank} = {BLANK}" in "\n" + public(function)
    with pytest.raises(NameError, match=BLANK):
        exec(public(function), {})


def test_a_users_module_gives_only_what_is_read(tmp_path, monkeypatch):
    text = f"TOKEN = {SECRET!r}\nOPTIONS = dict(corners=True, key=TOKEN)\ndef corners():\n    return OPTIONS['corners']"
    (tmp_path / "their_settings.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    settings = importlib.import_module("their_settings")
    monkeypatch.setitem(sys.modules, "their_settings", sys.modules.pop("their_settings"))
    exec(public(lambda: (settings.corners(), settings.OPTIONS["corners"])), scope := {})
    assert scope["function"]() == (True, True)


@pytest.mark.parametrize("function, code", [(by_default, 1), (UNTOLD["passed on"][0], 2), (UNTOLD["a tensor"][0], 2)])
def test_a_report_has_no_secret_and_no_pickle(function, code):
    result = run_mine(function, rl.Case(X, **CALL))
    report = result.report("mine")
    assert SECRET not in report and "pickle" not in report and ("Fill those in" in report) == (code == 2)
    assert run_script(report.split("```python\n")[1].split("```")[0]).code == code
    script = result.script("mine")
    assert run_script(script).code == 1 and (code == 2 or SECRET not in script)
