"""Preprocessing as people write it: the code that `identify` gives must hold on other pictures, of other sizes."""

import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image

import pipelines
import resizelab as rl
from pipelines import MEAN, STD
from support import noise

slow = pytest.mark.slow
OWN, OTHERS = [(150, 128)], [(150, 128), (97, 201), (211, 90), (120, 120), (333, 250), (40, 51)]


def photo(*size):
    return rl.pattern("photo", size or OWN[0])[0].permute(1, 2, 0).byte().contiguous().numpy()


def bicubic(image, size):
    return pipelines.pillow("BICUBIC", tuple(size))(image)


def short_side_then_crop(image):
    resize = pipelines.pillow("BICUBIC", [int(64 * n / min(image.shape[:2])) for n in image.shape[:2]])
    return (pipelines.then_centre_crop(resize, 56)(image) / 255 - MEAN) / STD


def letterbox(image):
    height, width = (round(96 * n / max(image.shape[:2])) for n in image.shape[:2])
    margins = [((96 - n) // 2, 96 - n - (96 - n) // 2) for n in (height, width)]
    return np.pad(cv2.resize(image, (width, height)), [*margins, (0, 0)], constant_values=114)[..., ::-1] / 255


def long_side_then_zeros(image):
    height, width = (int(n * 80 / max(image.shape[:2]) + 0.5) for n in image.shape[:2])
    return np.pad((bicubic(image, (height, width)) / 255 - MEAN) / STD, [(0, 80 - height), (0, 80 - width), (0, 0)])


def padded_to_a_square(image):
    side = max(image.shape[:2])
    square, (top, left) = np.full((side, side, 3), (122, 116, 104), np.uint8), (side - np.array(image.shape[:2])) // 2
    square[top : top + image.shape[0], left : left + image.shape[1]] = image
    return bicubic(square, (64, 64))


def grey_afterwards(image):
    """The colours saturate before they are mixed."""
    return np.asarray(Image.fromarray(image).resize((50, 60)).convert("L"))


def capped(image):
    scale = min(60 / min(image.shape[:2]), 100 / max(image.shape[:2]))
    return bicubic(image, [round(n * scale) for n in image.shape[:2]])


def never_enlarged(image):
    return bicubic(image, [round(n * min(1, 100 / max(image.shape[:2]))) for n in image.shape[:2]])


def by_a_factor(image):
    """The step is 1/factor, and not in/out."""
    return cv2.resize(image, None, fx=64 / min(image.shape[:2]), fy=64 / min(image.shape[:2]))


def code_of(match):
    assert match.found, match
    exec(match.calls["torch"], scope := {})
    return lambda image: scope["resize"](rl.load_image(image))[0].permute(1, 2, 0).double().numpy()


def assert_ports(match, pipeline, sizes):
    for size in sizes:
        image = (photo(*size)[::-1] * 0.55 + np.random.RandomState(size).randint(30, 81, (*size, 3))).astype(np.uint8)
        level = np.ptp(
            pipeline(np.random.RandomState(0).choice(np.uint8([0, 255]), (3, 3, 3)).repeat(60, 0).repeat(50, 1))
        )
        want = np.atleast_3d(pipeline(image)).astype(float)
        np.testing.assert_allclose(code_of(match)(image), want, rtol=0, atol=2.5 * level / 255, strict=True)


@pytest.mark.parametrize(
    "pipeline, words",
    [
        (short_side_then_crop, "the short side to 64, then crops the centre 56×56"),
        pytest.param(letterbox, "the long side to 96, then pads", marks=slow),
        pytest.param(long_side_then_zeros, "top left", marks=slow),
        pytest.param(padded_to_a_square, "square, then resizes to 64×64", marks=slow),
        pytest.param(grey_afterwards, "(0.299, 0.587, 0.114)", marks=slow),
        pytest.param(capped, "at most 100", marks=slow),
        pytest.param(lambda image: bicubic(image, [n // 2 for n in image.shape[:2]]), "scales by 0.5", marks=slow),
        pytest.param(never_enlarged, "the long side to at most 100", marks=slow),
        pytest.param(by_a_factor, "the short side to 64", marks=slow),
        pytest.param(lambda image: cv2.resize(image, None, fx=0.5, fy=0.75), "the width by 0.5", marks=slow),
        pytest.param(lambda image: bicubic(image, (40, 50)).astype(int) - 128, "adds -128 to", marks=slow),
        pytest.param(lambda image: np.rot90(cv2.resize(image, (70, 60))), "transposed", marks=slow),
        pytest.param(lambda image: bicubic(image, (60, 52))[:, ::-1], "mirrored", marks=slow),
    ],
)
def test_the_rule_for_sizes_is_found_and_stated(pipeline, words):
    match = rl.identify(photo(), pipeline)
    assert_ports(match, pipeline, OTHERS)
    assert words in match.description and "N×C×H×W uint8" in match.calls["torch"]


@slow
def test_code_refuses_to_enlarge_where_the_function_changes_its_filter():
    def pipeline(image):
        scale = 96 / max(image.shape[:2])
        size = [round(n * scale) for n in image.shape[1::-1]]
        return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)

    match = rl.identify(photo(), pipeline)
    assert_ports(match, pipeline, OTHERS[:-1])
    with pytest.raises(ValueError, match="enlarges in another way"):
        code_of(match)(photo(*OTHERS[-1]))


@slow
@pytest.mark.parametrize(
    "pipeline",
    [
        lambda image: bicubic(image, [n // 2 for n in image.shape[:2]]) // (2 if len(image) < 60 else 1),
        lambda image: np.asarray(Image.fromarray(image).resize((50, 60), reducing_gap=2)),
    ],
    ids=["otherwise on a small input", "a coarse step first on a large one"],
)
def test_a_rule_that_fails_at_some_size_is_not_claimed(pipeline):
    description = rl.identify(photo(), pipeline).description
    assert "checked only for an input of 150×128" in description and "enlarges" not in description


@pytest.mark.parametrize("pipeline", [pytest.param(short_side_then_crop, marks=slow), letterbox])
def test_code_from_a_dump_refuses_another_size(pipeline):
    match = rl.identify(photo(), pipeline(photo()))
    assert_ports(match, pipeline, OWN)
    assert "only for an input of 150×128" in match.description
    with pytest.raises(ValueError, match="only for an input of 150×128"):
        code_of(match)(photo(97, 201))


@slow
@pytest.mark.parametrize(
    "pipeline",
    [
        lambda image: cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (60, 60)),
        lambda image: cv2.resize(cv2.pyrDown(image), (48, 48)),
        lambda image: cv2.resize(cv2.GaussianBlur(image, (7, 7), 1.5), (50, 60)),
        lambda image: bicubic(cv2.resize(image, (100, 100)), (45, 52)),
        lambda image: cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), (60, 60)),
    ],
    ids=["grey", "a filter with no name", "nearly a B-spline", "two resizes", "YCrCb"],
)
def test_what_has_no_name_is_measured(pipeline):
    assert_ports(rl.identify(photo(), pipeline), pipeline, OWN)


@slow
@pytest.mark.parametrize(
    "pipeline, words",
    [
        (lambda image: (bicubic(image, (60, 52)) / 255) ** 2.2, "pass through a curve"),
        (lambda image: cv2.resize(image / np.float32(image.max()), (37, 29)), "gain depends on the image"),
        (lambda image: bicubic(image, (60, 52))[:, :: -1 if torch.rand(1) < 0.5 else 1], "a random step"),
        (lambda image: cv2.resize(image / image.max(), (37, 29))[4:], "crops rows 4 to 28"),
        (lambda image: np.random.RandomState(0).rand(40, 40, 3), "None comes close"),
    ],
)
def test_when_nothing_fits_it_says_what_was_learnt(pipeline, words):
    match = rl.identify(photo() // 2, pipeline)
    assert not match.found and words in match.description


@slow
@pytest.mark.parametrize(
    "given, pipeline",
    [
        (photo(), lambda image: {"pixel_values": bicubic(image, (60, 52)).transpose(2, 0, 1)[None]}),
        ([photo()], lambda image: [bicubic(image, (60, 52))]),
        (photo(), lambda image: image.resize((52, 60)).convert("RGBA")),
        (torch.from_numpy(photo()), lambda image: bicubic(image.numpy(), (60, 52))),
        (photo()[..., 0] // np.int64(40), lambda mask: mask[::2, ::2]),
        (Image.fromarray(photo()).quantize(), lambda image: image.convert("RGB").resize((52, 60))),
    ],
    ids=["a dict", "lists of one", "Pillow only, and RGBA", "channels last", "a mask of int64", "a palette"],
)
def test_functions_as_they_arrive(given, pipeline):
    assert rl.identify(given, pipeline).found


def test_dumps_as_they_arrive(tmp_path):
    x = noise(1, 3, 20, 26)
    np.save(tmp_path / "in.npy", x.numpy())
    np.save(tmp_path / "out.npy", F.interpolate(x, size=(11, 15), mode="bilinear").numpy())
    assert rl.identify(tmp_path / "in.npy", tmp_path / "out.npy").keywords == {"size": (11, 15), "mode": "bilinear"}
    np.zeros((3, 56, 56), np.float32).tofile(raw := tmp_path / "out.bin")
    for output, line in [(raw, r"np.fromfile\(.*\).reshape\(3, 56, 56\)"), (np.fromfile(raw, "f4"), "output.reshape")]:
        with pytest.raises(ValueError, match=f"The output .*{line}"):
            rl.identify(photo(), output)


def test_centres_rounded_down_have_their_name_in_onnx():
    x = noise(1, 1, 5, 6)
    rows, columns = (((torch.arange(m) + 0.5) * n / m - 0.5).clamp(min=0).long() for n, m in ((5, 7), (6, 15)))
    assert (
        "coordinate_transformation_mode=half_pixel, nearest_mode=floor"
        in rl.identify(x, x[..., rows[:, None], columns]).description
    )


def test_a_rounded_mix_is_not_taken_for_rounding_between_passes():
    grey = cv2.resize(cv2.cvtColor(photo(), cv2.COLOR_RGB2GRAY), (60, 50))  # the height pass only picks rows
    match = rl.identify(photo(), grey)
    assert match.found and "after each pass" not in match.description


def test_a_drawing_does_not_show_a_way_of_rounding():
    drawing = np.full((300, 240, 3), 255, np.uint8)
    drawing[60:200, 40:120] = 0
    cv2.circle(drawing, (160, 200), 50, (200, 30, 30), -1)
    match = rl.identify(drawing, cv2.resize(drawing, (107, 131)))
    assert match.found and "floor" not in match.calls["torch"] and "truncates" not in match.description


def refuses_or_holds(match, pipeline, sizes):
    for size in sizes:
        image = np.random.RandomState(size).randint(60, 190, (*size, 3)).astype(np.uint8)
        try:
            got = code_of(match)(image)
        except ValueError:
            continue
        np.testing.assert_allclose(got, pipeline(image).astype(float), rtol=0, atol=2.5, strict=True)


def capped_after_a_floor(image):
    """As torchvision's max_size: the long side is floored before the cap is applied."""
    height, width = image.shape[:2]
    short, long = 60, int(60 * max(height, width) / min(height, width))
    if long > 100:
        short, long = int(100 * short / long), 100
    return cv2.resize(image, (short, long) if width <= height else (long, short))


@pytest.mark.parametrize(
    "pipeline",
    [
        capped_after_a_floor,
        pytest.param(lambda image: cv2.resize(image, [round(n / 16) * 16 for n in image.shape[1::-1]]), marks=slow),
        pytest.param(lambda image: cv2.resize(image, (128, 150), interpolation=cv2.INTER_AREA), marks=slow),
        pytest.param(
            lambda image: cv2.resize(cv2.blur(image, (1 + 2 * (min(image.shape[:2]) > 250),) * 2), (40, 48)), marks=slow
        ),
    ],
    ids=["a cap that floors twice", "multiples", "the size that it has", "a blur for large ones"],
)
def test_code_is_right_or_refuses(pipeline):
    match = rl.identify(photo(), pipeline)
    refuses_or_holds(match, pipeline, np.random.RandomState(0).randint(40, 400, (40, 2)).tolist())
    assert_ports(match, pipeline, OWN)


@pytest.mark.parametrize("step, mode", [(2, "nearest"), (4, "nearest"), (3, "nearest-exact")])
def test_the_simplest_resize_comes_first(step, mode):
    for x in (rl.load_image(photo(144, 120)).float(), noise(1, 3, 48, 48) / 255):
        match = rl.identify(x, F.interpolate(x, scale_factor=1 / step, mode=mode))
        assert match.keywords["mode"] == mode


def test_an_8_bit_photo_held_as_floats_gets_the_answer_that_it_gets_in_uint8():
    image = photo(144, 256)
    output = np.pad(cv2.resize(image, (64, 36)), [(14, 14), (0, 0), (0, 0)], constant_values=114)
    in_bytes, in_floats = (rl.identify(x, output) for x in (image, rl.load_image(image).float()))
    assert "with 114." in in_floats.description and in_floats.description == in_bytes.description
    exec(in_floats.calls["torch"], scope := {})
    assert (
        np.abs(scope["resize"](rl.load_image(image).float())[0].permute(1, 2, 0).numpy() - output.astype(int)).max()
        <= 1
    )


@pytest.mark.parametrize("decimals, dtype", [(2, np.float32), (3, np.uint8), (4, np.uint8)])
def test_a_printed_dump_of_scaled_values_has_a_round_divisor(decimals, dtype):
    output = (cv2.resize(photo().astype(dtype), (70, 50)) / 255).astype(float).round(decimals)
    assert "Then it divides by 255. " in rl.identify(photo(), output).description


def test_rows_of_patches_get_the_line_that_undoes_them():
    resized = cv2.resize(photo(), (56, 42)).transpose(2, 0, 1)
    output = resized.reshape(3, 3, 14, 4, 14).transpose(1, 3, 0, 2, 4).reshape(12, -1)
    match = rl.identify(photo(), output)
    line = match.description.partition("undo that with ")[2].partition(", and pass that")[0]
    assert not match.found and (eval(line, dict(np=np, output=output, rows=3, columns=4)) == resized).all()
