"""An op made by `torch.library.custom_op` reaches a worker and a script, with its fake and its backward."""

import importlib
import sys

import pytest
import torch

import resizelab as rl
from script_runner import run_script
from support import noise, run_mine

CASE = rl.Case(noise(1, 2, 6, 7), mode="bilinear", size=(9, 5), requires_grad=True)
OPS = """
import threading
import torch, torch.nn.functional as F
CORNERS = False
GAIN = 1
LOCK = threading.Lock()

@torch.library.custom_op("NAME::resize", mutates_args=())
def op(x: torch.Tensor, size: list[int]) -> torch.Tensor:
    raise RuntimeError("only for other devices")

@op.register_kernel("cpu")
def _(x, size):
    return F.interpolate(x, size, mode="bilinear", align_corners=CORNERS)

@op.register_fake
def _(x, size):
    return x.new_empty(*x.shape[:2], *size)

def remember(ctx, inputs, output):
    ctx.shape = inputs[0].shape

def backward(ctx, g):
    return GAIN * torch.ops.aten.upsample_bilinear2d_backward(g, g.shape[2:], ctx.shape, CORNERS), None

op.register_autograd(backward, setup_context=remember)
overload = torch.ops.NAME.resize.default
namespace = torch.ops.NAME

def directly(x, size):
    return op(x, list(size))

def by_name(x, size):
    return torch.ops.NAME.resize(x, list(size))

def by_overload(x, size):
    return overload(x, list(size))

def by_namespace(x, size):
    return namespace.resize(x, list(size))

def locked(x, size):
    y = torch.ops.NAME.resize(x, list(size))
    with LOCK:
        return y
"""


@pytest.fixture(scope="module", params=["cell", "module"])
def scope(request, tmp_path_factory):
    name = f"ops_in_a_{request.param}"
    source = OPS.replace("NAME", name)
    if request.param == "cell":
        exec(source, names := {"__name__": "__main__"})
        yield names
        return
    folder = tmp_path_factory.mktemp("ops")
    (folder / f"{name}.py").write_text(source)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        yield vars(importlib.import_module(name))
    del sys.modules[name]


def blame(result, name="mine"):
    assert result[name].status == "ok" and "could not be sent" not in result[name].message, result[name].message
    return [result.finding(name, of=of).causes for of in ("output", "grad")]


@pytest.mark.parametrize("call", ["op", "overload", "directly", "by_name", "by_overload", "by_namespace"])
def test_it_arrives_as_it_is_now_however_it_is_called(scope, call, monkeypatch):
    function = scope[call]
    assert blame(run_mine(function, CASE)) == [(), ()]
    monkeypatch.setitem(scope, "GAIN", 2)
    assert blame(run_mine(function, CASE)) == [(), ("gain",)]


@pytest.mark.slow
def test_it_is_compiled_through_its_fake_and_goes_into_a_script(scope, monkeypatch):
    monkeypatch.setitem(scope, "CORNERS", True)
    result = rl.compare(CASE, runners=["decomposed", "compiled"], backend="aot_eager", decomposition=scope["by_name"])
    assert blame(result, "compiled") == [("alignment",)] * 2 and "resize.default" in result["compiled"].graph
    done = run_script(result.script("decomposed", of="grad"))
    assert done.code == 1, done.stderr


def test_a_file_that_is_run_again_is_told_of_and_does_not_bring_its_op_back(scope, monkeypatch):
    monkeypatch.setitem(scope, "CORNERS", True)
    result = run_mine(scope["locked"], CASE)
    if scope["__name__"] == "__main__":
        assert result["mine"].status == "error" and "cannot be sent" in result["mine"].message
    else:
        assert "LOCK could not be sent" in result["mine"].message and result.finding("mine").causes == ("alignment",)


def test_an_op_that_is_defined_again_is_sent_again():
    for corners, causes in ("False", ()), ("True", ("alignment",)):
        exec(OPS.replace("NAME", "ops_twice").replace("= False", f"= {corners}"), names := {"__name__": "__main__"})
        assert blame(run_mine(names["by_name"], CASE)) == [causes] * 2


def test_an_op_that_cannot_be_sent_is_told_of():
    library = torch.library.Library("ops_by_hand", "DEF")
    library.define("resize(Tensor x) -> Tensor")
    run = run_mine(lambda x, size: torch.ops.ops_by_hand.resize(x), CASE)["mine"]
    assert run.status == "error" and "torch.library.custom_op" in run.message
