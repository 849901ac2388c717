"""The conclusion of the notebook on fusion, for models whose gap has a known source."""

import re
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from resizelab import teach
from resizelab._instruments.sharing import notebooks

pytestmark = pytest.mark.slow
NOTEBOOK = Path(__file__).parents[1] / "notebooks/05_resize_or_fusion.ipynb"


def concluded(model, *arguments, compiles=True):
    """The rung, and how many times its yardstick the gap is there. Without `compiles`, Inductor's part is left out."""
    first, *rest = [cell.source for cell in notebooks.read(NOTEBOOK).cells if cell.cell_type == "code"]
    exec(first, scope := {"__name__": "__main__"})
    scope.update(model=model, arguments=arguments)
    for source in rest:
        with patch.object(teach, "live", wraps=teach.live) as live:
            exec(source, scope)
        if "RUNGS = " in source and not compiles:
            scope["RUNGS"] = dict.fromkeys(scope["RUNGS"], dict(backend="aot_eager")) | {
                "traced only": dict(backend="eager")
            }
        if "print(conclusion(" in source:
            break
    words = scope["conclusion"]()
    (menu,) = live.call_args.kwargs.values()
    opened = teach.live(*live.call_args.args, **live.call_args.kwargs)._values()["gap"]
    assert len(menu) <= 20 and (f"The gap in {opened} first" in words or "no gap" in words)
    rung, times = re.search('at "(.*)"', words), re.search(r"is ([\d,.]+) times", words)
    return rung and rung[1], times and float(times[1].replace(",", ""))


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_rounding_that_fusion_skips():
    def model(x, wanted):
        return F.interpolate(x, size=(15, 18), mode="bilinear") - wanted

    x = (torch.rand(1, 2, 7, 8) * 255).bfloat16()
    rung, times = concluded(model, x, model(x, 0))
    assert rung == "everything" and 0.5 < times < 2


def test_a_fault_in_the_gradient_of_another_op(monkeypatch):
    """The resize's own rounding comes a rung earlier, and is not the gap."""
    from torch._inductor import config, lowering

    def model(x):
        return F.interpolate(x, size=(9, 11), mode="bilinear").sin()

    monkeypatch.setitem(lowering.lowerings, torch.ops.aten.cos.default, lowering.lowerings[torch.ops.aten.sin.default])
    with config.patch(fx_graph_cache=False), torch._functorch.config.patch(enable_autograd_cache=False):
        rung, times = concluded(model, torch.randn(1, 2, 7, 8, requires_grad=True))
    assert rung == "the rest compiled" and times > 1000


class Net(nn.Module):
    """Its faults are there only once it is traced."""

    def __init__(self, gain=1.0, corners=False, middle=nn.Identity, finish=torch.clone):
        super().__init__()
        self.faults = gain, corners
        self.first = nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), middle(4), nn.ReLU())
        self.last = nn.Conv2d(4, 3, 1)
        self.finish = finish

    def forward(self, x):
        gain, corners = self.faults if torch.compiler.is_compiling() else (1.0, False)
        up = F.interpolate(self.first(x), scale_factor=2, mode="bilinear", align_corners=corners)
        return self.finish(gain * x + self.last(up))


@pytest.mark.parametrize(
    "options, dtype",
    [
        (dict(gain=1.05), torch.bfloat16),
        (dict(corners=True), torch.float32),
        (dict(corners=True, middle=nn.BatchNorm2d), torch.float32),
        (dict(gain=1.001, finish=torch.mean), torch.float32),
    ],
    ids=["a gain in bfloat16", "another resize", "BatchNorm", "a scalar"],
)
def test_a_trace_that_is_another_program(options, dtype):
    rung, times = concluded(Net(**options).to(dtype), torch.rand(2, 3, 16, 16).to(dtype), compiles=False)
    assert rung == "traced only" and times > 10


def test_a_right_model_with_batch_norm_and_a_scalar_output():
    rung, times = concluded(Net(middle=nn.BatchNorm2d, finish=torch.mean), torch.rand(2, 3, 8, 8))
    assert rung not in ("eager again", "traced only") and (times or 0) < 10


@pytest.mark.parametrize("finish", [torch.clone, torch.mean])
def test_a_random_model(finish):
    def model(x):
        return finish(F.interpolate(x * torch.randn(4), size=7))

    assert concluded(model, torch.rand(1, 1, 4), compiles=False) == ("eager again", None)


def test_a_fault_in_one_column_is_not_averaged_away():
    def model(x):
        y = F.interpolate(x, size=(150, 190), mode="bilinear")
        return torch.cat([y[..., :-1], y[..., -1:] + 30 * torch.compiler.is_compiling()], -1)

    rung, times = concluded(model, (torch.rand(1, 1, 70, 80) * 255).bfloat16(), compiles=False)
    assert rung == "traced only" and times > 10


def test_the_figure_opens_on_the_gap_though_it_is_the_last_of_many():
    def model(x):
        y = F.interpolate(x, size=9, mode="linear")
        return [*(y * k for k in range(1, 30)), y + (torch.arange(9) == 4) * torch.compiler.is_compiling()]

    assert concluded(model, torch.rand(1, 1, 4), compiles=False)[0] == "traced only"


def test_no_gap():
    assert concluded(lambda x: F.interpolate(x, scale_factor=2), torch.rand(1, 1, 4), compiles=False) == (None, None)


def test_a_model_that_refuses_float64():
    def model(x):
        assert x.dtype == torch.float32
        return F.interpolate(x, scale_factor=2) + torch.compiler.is_compiling()

    assert concluded(model, torch.rand(1, 1, 4), compiles=False)[0] == "traced only"
