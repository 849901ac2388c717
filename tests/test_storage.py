"""A case holds only its own values, and a function that reads any others is caught."""

import base64
import re
import zipfile
import zlib

import pytest
import torch
import torch.nn.functional as F

import resizelab as rl
from script_runner import run_script
from support import judge, noise, run_mine

PRIVATE = 31337
CALL = dict(mode="bilinear", size=(7, 9))
VIEWS = {
    "a crop": lambda page: page[:1, :, 8:24, 3:19],
    "a later item": lambda page: page[1:, :, :4],
    "steps": lambda page: page[:, ::2, ::3, 1::2],
    "an expanded crop": lambda page: page[1:, :1, 2:8, 5:11].expand(3, 2, -1, -1),
    "windows": lambda page: page[:1, :1, 3].unfold(2, 8, 2),
}


def cut(view, dtype=torch.float32):
    """The view, of a page whose other values are all private."""
    page = torch.full((2, 3, 32, 40), PRIVATE if dtype.is_floating_point else 77, dtype=dtype)
    places = view(torch.arange(page.numel()).view(page.shape)).unique()
    page.view(-1)[places] = noise(len(places), dtype=dtype) % 50 + 1
    return view(page)


def whole_storage(x):
    return torch.empty(0, dtype=x.dtype).set_(x.untyped_storage())


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_nothing_that_is_kept_or_written_holds_the_rest_of_the_page(view, tmp_path):
    x = cut(view)
    result = rl.compare(rl.Case(x, **CALL), runners=["eager"], custom={"dump": x})
    result.save(tmp_path / "crop.rlz")
    for kept in result.case.input, rl.load(tmp_path / "crop.rlz").case.input:
        assert kept.equal(x) and kept.stride() == x.stride()
        assert 0 < kept.storage_offset() <= 64 and (kept.storage_offset() - x.storage_offset()) % 64 == 0
        assert set(whole_storage(kept).tolist()) == {0, *x.flatten().tolist()}
    report = result.report("eager")
    written = [
        zlib.decompress(base64.b64decode(text)) for text in re.findall(r'unpack\("\w+", """(.*?)"""', report, re.S)
    ]
    with zipfile.ZipFile(tmp_path / "crop.rlz") as archive:
        written += map(archive.read, archive.namelist())
    private = torch.tensor(float(PRIVATE)).numpy().tobytes()
    assert str(PRIVATE) not in report and not any(private in data for data in written)
    assert run_script(result.script("eager")).code == 0


def test_a_gradient_that_is_a_view_brings_nothing_else_along():
    def mine(x, size):
        x = x.view_as(x)
        x.register_hook(lambda g: torch.full((*g.shape[:3], 40), PRIVATE * 1.0)[..., : g.shape[3]].copy_(g))
        return F.interpolate(x, size, mode="bilinear")

    result = run_mine(mine, rl.Case(noise(1, 1, 5, 6), **CALL, requires_grad=True))
    assert PRIVATE not in whole_storage(result._comparison["mine"].grad)


@pytest.mark.parametrize("dtype", [torch.float16, torch.uint8])
def test_a_function_finds_poison_all_around_its_input(dtype):
    x = cut(VIEWS["a crop"], dtype)
    seen = run_mine(lambda x, size: whole_storage(x).float().nan_to_num(255), rl.Case(x, size=4))["mine"].output
    assert seen[0] == seen[-1] == 255 and (seen != 255).sum() == x.numel()


STRAY_READS = {
    "the offset is dropped": lambda x: x.as_strided(x.shape, x.stride(), 0),
    "the strides are ignored": lambda x: x.as_strided(x.shape, x.contiguous().stride()),
    "a tap past the row, with no weight": lambda x: x + 0 * x.as_strided(x.shape, x.stride(), x.storage_offset() + 1),
}


@pytest.mark.parametrize("read", STRAY_READS.values(), ids=STRAY_READS)
@pytest.mark.slow
def test_a_stray_read_is_a_defect_in_a_script_too(read):
    case = rl.Case(torch.ones(2, 3, 12, 14)[1:, :, 2:9, 3:11], **CALL)  # as the page is, all of them would be right
    result = run_mine(lambda x, size: F.interpolate(read(x), size, mode="bilinear"), case)
    assert result.finding("mine").verdict == "defect" and run_script(result.script("mine")).code == 1


def halves(x, size):
    """2×2 windows as a view. Its backward shares a gradient out among the elements that lie in one place."""
    n, c, h, w = x.stride()
    return x.as_strided((*x.shape[:2], *size, 2, 2), (n, c, 2 * h, 2 * w, h, w)).mean((-1, -2))


SHARED = {
    "a batch": noise(1, 2, 6, 8).expand(9, -1, -1, -1),
    "channels, in bfloat16": noise(2, 1, 6, 8, dtype=torch.bfloat16).expand(-1, 3, -1, -1),
    "rows": noise(1, 2, 1, 8).expand(-1, -1, 6, -1),
    "windows": noise(1, 2, 13).unfold(2, 8, 1),
}


@pytest.mark.parametrize("x", SHARED.values(), ids=SHARED)
@pytest.mark.slow
def test_only_the_sums_of_an_expanded_inputs_gradient_count(x):
    def loses_some(x, size):
        if not x.is_contiguous() and x.requires_grad and x.untyped_storage().nbytes() < x.nbytes + 64 * x.itemsize:
            x = x.view_as(x)
            x.register_hook(lambda g: 0.8 * g)
        return halves(x, size)

    case = rl.Case(x, mode="bilinear", size=(3, 4), requires_grad=True)
    result = run_mine(halves, case)
    assert result.finding("mine", of="grad").verdict in ("rounding", "identical") and result["mine"].ran == "custom"
    assert run_script(result.script("mine", of="grad")).code == 0
    assert judge(loses_some, case, "grad").verdict == "defect"
