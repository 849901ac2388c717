"""The four decompositions of notebooks/two_pass.py."""

import pytest
import torch
import torch.nn.functional as F
import two_pass

import resizelab as rl
from resizelab._instruments.sharing.notebooks import hand_out
from support import noise

OPS = {
    "bilinear": torch.ops.aten.upsample_bilinear2d,
    "bicubic": torch.ops.aten.upsample_bicubic2d,
    "bilinear_aa": torch.ops.aten._upsample_bilinear2d_aa,
    "bicubic_aa": torch.ops.aten._upsample_bicubic2d_aa,
}


def call_of(name):
    return dict(mode=name.removesuffix("_aa"), antialias=name.endswith("_aa"))


@pytest.mark.parametrize("name", OPS)
@pytest.mark.slow
def test_it_can_stand_in_for_eager(name):
    rl.verify(getattr(two_pass, name), **call_of(name), against="eager", large=False, progress=False).assert_passed()


@pytest.mark.parametrize("name", OPS)
def test_it_refuses_what_eager_refuses(name):
    x = noise(1, 2, 5, 6)
    calls = [(x.to(dtype), [3, 4]) for dtype in (torch.int32, torch.int8, torch.bool, torch.float16, torch.bfloat16)]
    calls += [(x[0], [3, 4]), (x[:, :0], [3, 4]), (x[:, :, :0], [3, 4]), (x, [3]), (x, [0, 4]), (x[:0], [3, 4])]

    def is_refused(function, arguments):
        try:
            function(*arguments, False)
        except RuntimeError:
            return True
        return False

    refusals = [is_refused(getattr(two_pass, name), call) for call in calls]
    assert refusals == [is_refused(OPS[name].default, call) for call in calls] and len(set(refusals)) == 2


@pytest.mark.parametrize("name", OPS)
@pytest.mark.slow
def test_it_works_in_a_model(name):
    """With an op in place after it, a second derivative, vmap, and traced by Dynamo with symbolic sizes."""

    def model(x):
        return getattr(two_pass, name)(x, [x.shape[2] * 2, 4], False).relu_()

    x = noise(2, 2, 5, 7, dtype=torch.float64).requires_grad_()
    expected = F.interpolate(x, (10, 4), **call_of(name)).relu()
    for y in (
        model(x),
        torch.vmap(model)(x[None])[0],
        torch.compile(model, backend="eager", fullgraph=True, dynamic=True)(x),
    ):
        torch.testing.assert_close(y, expected)
        torch.testing.assert_close(*(torch.autograd.grad(out, x, expected, retain_graph=True) for out in (y, expected)))
    assert torch.autograd.gradgradcheck(lambda x: getattr(two_pass, name)(x, [3, 9], False), x, fast_mode=True)


@pytest.mark.slow
def test_compiled_it_is_right_and_gathers_whole_vectors():
    case = rl.Case(noise(1, 3, 100, 80), mode="bicubic", antialias=True, size=(45, 48), requires_grad=True)
    yours = rl.race(case, {"two_pass": two_pass.bicubic_aa}, progress=False).table.iloc[-1]
    assert yours["verdict"] == "rounding" and yours["backward_speedup"] > 0
    assert yours["gathers"] < 30 / yours["lanes"] + 1  # lane by lane, the pass across alone would make 7


def test_it_is_handed_out_with_the_notebooks_and_an_edited_copy_stays(tmp_path):
    count = hand_out(tmp_path)
    copy = tmp_path / "two_pass.py"
    assert count == len(list(tmp_path.glob("*.ipynb"))) and "def bicubic_aa" in copy.read_text()
    copy.write_text("mine")
    assert hand_out(tmp_path) == 0 and copy.read_text() == "mine"
