"""Naming an unknown resize, against the real libraries."""

import json

import cv2
import numpy as np
import pytest
import torch
from PIL import Image

import pipelines
import resizelab as rl
from resizelab._case.outputs import layout_of, recorded_values
from resizelab._cli import main

PHOTO = rl.pattern("photo")[0, :, 120:280, 180:310].permute(1, 2, 0).byte().contiguous().numpy()
AREA = pipelines.opencv("AREA")
OTHERS = {
    "centre crop": pipelines.on_bgr_and_normalised(
        pipelines.then_centre_crop(pipelines.pillow("BILINEAR", (96, 78)), 64)
    ),
    "crop first": lambda image: AREA(image[15:145]),
    "a step of its own": pipelines.onnx_runtime("linear", "half_pixel", scales=(0.437, 0.613)),
    "one row": pipelines.onnx_runtime("linear", "pytorch_half_pixel", (1, 77)),
    "a cubic spline, blurred": pipelines.scikit_image(order=3),
    "from -1 to 1": lambda image: pipelines.opencv("CUBIC")(image) / 127.5 - 1,
    "enlarged by Pillow": pipelines.pillow("BILINEAR", (213, 171)),
    "enlarged in fixed point": pipelines.opencv("LINEAR_EXACT", (213, 171)),
    "enlarged by SciPy": pipelines.scipy_zoom((213, 171)),
}
EVERY = pipelines.every() | OTHERS
QUICK = {"Pillow BICUBIC": False, "OpenCV LINEAR, BGR, normalised": True, "scikit-image": False, "TensorFlow 1": False}


# What the description must call each filter. The first key that a pipeline's name holds applies.
FILTER_WORDS = {
    "NEAREST": "nearest",
    "BOX": "whose centres are covered",
    "HAMMING": "Hamming",
    "LANCZOS4": "Lanczos filter of 4",
    "LANCZOS": "Lanczos filter of 3",
    "BICUBIC": "coefficient of -0.5, with antialias",
    "MATLAB": "coefficient of -0.5, with antialias",
    "spline": "interpolating cubic B-spline, antialiased by a Gaussian",
    "SciPy": "interpolating cubic B-spline",
    "CUBIC": "coefficient of -0.75",
    "cubic": "coefficient of -0.75",
    "from -1": "coefficient of -0.75",
    "AREA": "weighted by overlap",
    "crop first": "weighted by overlap",
    "scikit-image": "bilinear, antialiased by a Gaussian",
    "Pillow BILINEAR": "bilinear, with antialias",
    "centre crop": "bilinear, with antialias",
    "enlarged": "bilinear",
    "": "bilinear, without antialias",
}


def distance(source, image, output):
    exec(source, scope := {})
    ours, theirs = scope["resize"](rl.load_image(image)), recorded_values(output)
    return (ours.double() - layout_of(theirs, ours.shape).arrange(theirs).double()).abs().max().item()


def ways():
    for name in EVERY:
        for as_function in (False, True):
            marks = [] if QUICK.get(name) == as_function else [pytest.mark.slow]
            yield pytest.param(name, as_function, marks=marks, id=f"{name}, {'function' if as_function else 'dump'}")


@pytest.mark.parametrize("name, as_function", list(ways()))
def test_the_code_holds_for_another_image(name, as_function):
    resize, other = EVERY[name], np.random.RandomState(1).randint(0, 256, PHOTO.shape, np.uint8)
    match = rl.identify(PHOTO, resize if as_function else resize(PHOTO))
    assert match.found, match
    assert next(words for key, words in FILTER_WORDS.items() if key in name) in match.description.split(". ")[0]
    level = float(np.ptp(resize(other).astype(float))) / 200
    for source in match.calls.values():
        assert distance(source, other, resize(other)) <= 2.1 * level, source
    assert distance(match.calls["torch"], PHOTO, resize(PHOTO)) == pytest.approx(match.max_abs, abs=1e-6)
    assert ("no second run" in match.description) != as_function
    if name.startswith(("Pillow", "OpenCV")):
        assert name.split()[0].lower() in match.calls


WHOLE_PHOTO = rl.pattern("photo")[0].permute(1, 2, 0).byte().numpy()
HARSH = np.negative(WHOLE_PHOTO)  # black stays black beside near white, so an overshoot saturates often
FLAT = np.where(WHOLE_PHOTO > 150, 255, WHOLE_PHOTO * (WHOLE_PHOTO >= 60))  # mostly pure black or white
RARE = {
    "a clamp between passes that noise misses": (WHOLE_PHOTO, pipelines.pillow("BICUBIC", (225, 192)), True),
    "that only rearranged values reach": (HARSH[322:552, 11:391], pipelines.pillow("BICUBIC", (60, 77)), True),
    "that the last clamp outweighs": (HARSH[24:477, 62:161], pipelines.matlab((172, 44)), False),
    "much saturation": (HARSH[54:160, 165:431], pipelines.opencv("LANCZOS4", (295, 274)), False),
    "mostly flat": (FLAT[27:593, 80:337], pipelines.opencv("LANCZOS4", (300, 232)), False),
    "mostly saturated": (FLAT[81:156, 133:413], pipelines.opencv("CUBIC", (247, 248)), False),
    "a spline scores best by luck": (FLAT[313:517, 147:241], pipelines.pillow("BOX", (99, 32)), False),
    "a tie in every row": (WHOLE_PHOTO[49:274, 232:379], pipelines.pillow("BOX", (150, 292)), True),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RARE)
@pytest.mark.parametrize(
    "after", [lambda y: y / 127.5 - 1, lambda y: y[..., ::-1] - np.float32([104, 117, 123])], ids=["scaled", "BGR"]
)
def test_awkward_pictures_and_sizes_under_a_gain(name, after):
    image, resize, as_function = RARE[name]
    image = image.copy()
    output = after(resize(image))
    match = rl.identify(image, (lambda given: after(resize(given))) if as_function else output)
    assert match.found, match
    assert distance(match.calls["torch"], image, output) <= 2.1 * np.ptp(output) / 255


@pytest.mark.parametrize("offset", [0.3, -0.35])
def test_an_offset_that_rounds_to_nothing_leaves_no_empty_step(offset):
    x = torch.randint(0, 256, (1, 3, 16, 16), generator=torch.Generator().manual_seed(0), dtype=torch.uint8)
    exact = torch.nn.functional.interpolate(x.double(), (23, 23), mode="bilinear")
    match = rl.identify(x, (exact + offset).round().byte())
    assert match.found and match.max_abs == 1 and "Then it" not in match.description


def test_the_words_and_keywords():
    match = rl.identify(PHOTO, pipelines.on_bgr_and_normalised(pipelines.pillow("BICUBIC"))(PHOTO))
    assert match.keywords == {"size": pipelines.SIZE, "mode": "bicubic", "antialias": True}
    assert match.calls["torch"].count("F.interpolate") == 1 and "BGR" in match.description
    assert (
        "divides by 255, and normalises with mean (0.485, 0.456, 0.406) and std (0.229, 0.224, 0.225)"
        in match.description
    )
    assert rl.identify(PHOTO, AREA(PHOTO)).keywords is None


def test_an_opaque_alpha_shares_the_gain_of_the_colours():
    image = np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    match = rl.identify(image, pipelines.opencv("LINEAR")(image) / 255)
    assert match.found and "Then it divides by 255." in match.description


def test_premultiplied_alpha():
    image = np.dstack([PHOTO, np.add.outer(np.arange(160), np.arange(130)).clip(40, 255).astype(np.uint8)])
    image[50:90, 30:70, 3] = 60
    match = rl.identify(Image.fromarray(image), lambda given: given.resize((68, 75)))
    assert match.found and "alpha" in match.description and "pillow" in match.calls


@pytest.mark.parametrize(
    "damage",
    [
        lambda y: (255 * (y / 255) ** 0.9).round().astype(np.uint8),
        pytest.param(lambda y: cv2.medianBlur(y, 3), marks=pytest.mark.slow),
        pytest.param(lambda y: cv2.imdecode(cv2.imencode(".jpg", y)[1], 1), marks=pytest.mark.slow),
    ],
    ids=["gamma", "median", "JPEG"],
)
def test_no_match_is_forced(damage):
    match = rl.identify(PHOTO, damage(AREA(PHOTO)))
    assert not match.found and not match.calls and "closest is" in match.description
    assert match.residual.abs().max().item() == pytest.approx(match.max_abs) and match.max_abs > 2
    heatmap = match.figure().axes[3].images[0].get_array().astype(int)
    assert (np.ptp(heatmap, axis=2) > 20).any()


def test_a_flat_input_lists_what_it_cannot_tell_apart():
    match = rl.identify(flat := np.full_like(PHOTO, 90), AREA(flat))
    assert match.found and len(match.others) > 3 and "noise" in match.description


def test_bad_input_and_the_limits(monkeypatch):
    for output, cause in [(np.zeros((5, 6, 2)), "same batch and channels"), (lambda image: 1 / 0, "ZeroDivisionError")]:
        with pytest.raises(ValueError, match=cause):
            rl.identify(PHOTO, output)
    with pytest.raises(ValueError, match="atol"):
        rl.identify(PHOTO, PHOTO, atol=-1)
    monkeypatch.setattr(rl.limits, "megapixels", 0.03)
    with pytest.raises(ValueError, match="megapixels"):
        rl.identify(PHOTO, np.zeros((300, 300, 3), np.uint8))


def test_the_command(tmp_path, capsys):
    Image.fromarray(PHOTO).save(photo := str(tmp_path / "photo.png"))
    exact = torch.nn.functional.interpolate(rl.load_image(PHOTO).float(), (40, 50), mode="bilinear")[0].numpy()
    np.save(dump := str(tmp_path / "dump.npy"), exact + np.random.RandomState(0).uniform(-0.2, 0.2, exact.shape))
    assert main(["identify", photo, dump]) == 1 and "No resize" in capsys.readouterr().out
    assert main(["identify", photo, dump, "--atol", "0.2", "--json", "--html", str(tmp_path / "page.html")]) == 0
    assert json.loads(capsys.readouterr().out)["keywords"] == {"size": [40, 50], "mode": "bilinear"}
    assert "def resize" in (tmp_path / "page.html").read_text()
    assert main(["identify", photo, "missing.npy"]) == 2 == main(["identify", photo, dump, "--html", dump])


@pytest.mark.slow
def test_the_closest_resize_is_the_true_one_under_the_damage():
    brightened = (255 * (pipelines.pillow("BICUBIC")(PHOTO) / 255) ** 0.8).round().astype(np.uint8)
    assert (
        "closest is bicubic with a cubic coefficient of -0.5, with antialias"
        in rl.identify(PHOTO, brightened).description
    )
