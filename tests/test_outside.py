"""Outside libraries, recorded outputs, and the resizes of a model."""

import threading

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

import resizelab as rl
from support import after, noise, planted

CASE = rl.Case(noise(1, 3, 20, 28), mode="bicubic", size=(31, 19))
THEIRS = planted(a=-0.5)(CASE.input, **CASE.keywords)


def test_a_library_has_conventions_and_may_return_an_array():
    def lanczos(x, size, mode):
        return cv2.resize(x[0].permute(1, 2, 0).numpy(), size[::-1], interpolation=cv2.INTER_LANCZOS4)

    result = rl.compare(
        CASE, runners=[], libraries={"theirs": lanczos, "odd": after(torch.sqrt)}, custom={"mine": lanczos}
    )
    assert result.table()["verdict"].to_dict() == {"mine": "defect", "theirs": "convention", "odd": "unexplained"}
    assert result.finding("theirs").causes == ("filter",) and result["theirs"].ran == "library"
    assert rl.sweep([CASE], runners=[], libraries={"theirs": lanczos}, progress=False)["verdict"][0] == "convention"


def test_a_recorded_output_in_any_form_is_judged_saved_and_never_run(tmp_path):
    np.save(tmp_path / "dump.npy", THEIRS[0].permute(1, 2, 0).numpy())
    result = rl.compare(CASE, runners=["eager"], custom={"tensor": THEIRS}, libraries={"file": tmp_path / "dump.npy"})
    result.save(tmp_path / "result.rlz")
    for again in (result, loaded := rl.load(tmp_path / "result.rlz"), loaded.rerun()):
        assert [again.finding(name).verdict for name in ("tensor", "file")] == ["defect", "convention"]
        assert again.finding("file").causes == ("filter",) and "no second run" in again.finding("file").explanation
        for question in (again.weights, again.shrink, again.steps):
            with pytest.raises(ValueError, match="recorded output"):
                question("file")
    with pytest.raises(ValueError, match="recorded output"):
        rl.sweep([CASE], custom={"tensor": THEIRS})


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks = nn.Sequential(
            nn.Conv2d(3, 4, 1), nn.Upsample(scale_factor=2), nn.Upsample(size=9, mode="bilinear")
        )

    def forward(self, x):
        y = self.blocks(x)
        with torch.no_grad():
            return F.interpolate(y[:, :, ::2], (4, 6), mode="bicubic")


def test_capture_keeps_order_strides_and_grad_mode_and_leaves_nothing():
    model, interpolate = Decoder().to(memory_format=torch.channels_last), F.interpolate
    cases = rl.capture(model, noise(1, 3, 5, 6))
    assert list(cases)[:2] == ["blocks.1", "blocks.2"] and list(cases)[2].startswith("test_outside.py:")
    first, _, last = cases.values()
    assert (first.scale_factor, first.requires_grad, first.input.stride()) == (2.0, True, (120, 1, 24, 4))
    assert (last.grad_mode, last.input.stride()) == ("no_grad", (324, 1, 72, 4))
    assert F.interpolate is interpolate and not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())

    def wrong_for_bilinear(x, mode, **keywords):
        return F.interpolate(x, mode=mode, **keywords) * (1.5 if mode == "bilinear" else 1)

    table = rl.sweep(cases, runners=[], custom={"mine": wrong_for_bilinear}, progress=False)
    assert table[table["verdict"] == "defect"]["name"].tolist() == ["blocks.2"]
    view = rl.explore(cases, runners=["eager"])
    assert torch.equal(view.wait().case.input, first.input)
    view._controls.image = list(cases)[2]
    assert repr(view.wait().case) == repr(last)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_capture_says_what_it_cannot_see():
    def in_a_thread(x):
        (thread := threading.Thread(target=F.interpolate, args=(x, 3))).start()
        thread.join()

    functions = [in_a_thread]
    if hasattr(torch.jit, "trace"):  # torch 2.16 has none
        functions.append(torch.jit.trace(nn.Upsample(size=3), CASE.input))
    for function in functions:
        with pytest.warns(UserWarning, match="TorchScript, other threads"):
            assert rl.capture(function, CASE.input) == {}


def test_against_eager_a_lost_format_or_dtype_is_a_failure():
    cases = rl.cases(shape=(1, 3, 8, 8), layout=["contiguous", "channels_last"], mode="bilinear", size=5)
    custom = {"same": F.interpolate, "flat": after(torch.Tensor.contiguous), "wide": after(torch.Tensor.double)}
    table = rl.sweep(cases, against="eager", runners=[], custom=custom, progress=False)
    failures = rl.failure_map(table, x="input_format")
    assert failures.groups["runs"].to_dict() == {
        ("flat", "other form", "memory format"): 1,
        ("wide", "other form", "dtype"): 2,
    }
    failures._open(4)
    assert "eager" in failures.view.wait() and failures.view._viewer.scene["summary"].startswith("Against eager")


def test_masks():
    labels = (noise(1, 1, 9, 9) % 3 * 10).long()
    eager = rl.compare(rl.Case(labels, size=5), runners=["eager"])["eager"]
    assert eager.status == "ok" or "For a mask, use" in eager.message
    for mode, is_noted in (("bilinear", True), ("nearest-exact", False)):
        finding = rl.compare(rl.Case(labels.byte(), mode=mode, size=5), runners=["eager"]).finding("eager")
        assert ("that the input does not have" in finding.explanation) == is_noted
    result = rl.compare(rl.Case(labels > 0, size=3), runners=["opencv", "pillow"])
    assert {result[name].output.dtype for name in ("opencv", "pillow")} == {torch.bool}
