import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageOps

import resizelab as rl

RGB = np.random.RandomState(0).randint(0, 256, (10, 14, 3), dtype=np.uint8)


def pixels(source):
    return rl.load_image(source)[0].permute(1, 2, 0).numpy()


def encoded(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def png(width, height, depth, colour_type, rows, **chunks):
    parts = {"IHDR": struct.pack(">2I5B", width, height, depth, colour_type, 0, 0, 0), **chunks}
    parts |= {"IDAT": zlib.compress(b"".join(b"\0" + row for row in rows)), "IEND": b""}
    tagged = [name.encode() + data for name, data in parts.items()]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(t) - 4) + t + struct.pack(">I", zlib.crc32(t)) for t in tagged
    )


def words(*values):
    return struct.pack(f">{len(values)}H", *values)


@pytest.mark.parametrize(
    "file, expected",
    [
        (png(2, 1, 1, 0, [b"\x80"]), [[255], [0]]),
        (png(2, 1, 1, 0, [b"\x80"], tRNS=words(1)), [[255, 0], [0, 255]]),
        (png(2, 1, 2, 0, [b"\x60"], tRNS=words(2)), [[85, 255], [170, 0]]),
        (png(2, 1, 4, 0, [b"\x1f"], tRNS=words(1)), [[17, 0], [255, 255]]),
        (png(2, 1, 8, 0, [b"\x05\x06"], tRNS=words(5)), [[5, 0], [6, 255]]),
        (png(2, 1, 16, 0, [words(258, 65535)], tRNS=words(258)), [[258, 0], [65535, 65535]]),
        (png(1, 1, 16, 2, [words(1, 300, 65000)]), [[1, 300, 65000]]),
        (png(2, 1, 16, 2, [words(1, 2, 3, 1, 2, 4)], tRNS=words(1, 2, 3)), [[1, 2, 3, 0], [1, 2, 4, 65535]]),
        (png(2, 1, 8, 2, [bytes([1, 2, 3, 4, 5, 6])], tRNS=words(4, 5, 6)), [[1, 2, 3, 255], [4, 5, 6, 0]]),
        (png(2, 1, 1, 3, [b"\x40"], PLTE=bytes(range(6)), tRNS=b"\x07"), [[0, 1, 2, 7], [3, 4, 5, 255]]),
        (png(1, 1, 16, 4, [words(300, 7)]), [[300, 7]]),
        (png(1, 1, 16, 6, [words(1, 300, 65000, 9)]), [[1, 300, 65000, 9]]),
    ],
)
def test_png_of_every_kind(file, expected):
    assert pixels(file)[0].tolist() == expected
    assert rl.load_image(file).dtype == (torch.float32 if file[24] == 16 else torch.uint8)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_exif_orientation(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    file = encoded(Image.fromarray(RGB), kind, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(file))))
    assert upright.shape[:2] == ((10, 14) if orientation < 5 else (14, 10))
    assert np.array_equal(pixels(file), upright)
    image = Image.open(io.BytesIO(file))
    opened = pixels(image)
    converted = image.convert("RGB")  # it keeps the tag
    assert np.array_equal(opened, converted) and np.array_equal(pixels(converted), converted)


@pytest.mark.parametrize(
    "text",
    [
        "1 2 3\n4 5 6\n",
        "1,2,3\r\n4,5,6",
        "1;2;3\n4;5;6\n",
        "1\t2\t3.0e0\n4\t5\t6\n",
        "\ufeff1,2,3\n4,5,6\n",
        "1, 2, 3, \n4, 5, 6, \n",
        "[[1. 2. 3.]\n [4. 5. 6.]]\n",
        "a,b,c\n1,2,3\n4,5,6\n",
    ],
)
def test_a_text_dump_gets_the_line_that_reads_it(tmp_path, text):
    path = tmp_path / "it's a {dump}.csv"
    path.write_bytes(text.encode())
    with pytest.raises(ValueError, match="It is text") as refusal:
        rl.load_image(path)
    assert eval(str(refusal.value).partition("pass that array: ")[2]).tolist() == [[1, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize("text, words", [("", "empty"), ("just words", "not an image")])
def test_other_text_is_no_dump(tmp_path, text, words):
    (tmp_path / "notes.txt").write_text(text)
    with pytest.raises(ValueError, match=words):
        rl.load_image(tmp_path / "notes.txt")


def test_an_image_in_text_is_no_dump(tmp_path):
    (tmp_path / "plain.pgm").write_text("P2\n1\n2\n255\n7\n9\n")
    assert rl.load_image(tmp_path / "plain.pgm").flatten().tolist() == [7, 9]


def test_common_formats():
    image = Image.fromarray(RGB)
    for file in (encoded(image, "BMP"), encoded(image, "WEBP", lossless=True), encoded(image, "TIFF")):
        assert np.array_equal(pixels(file), RGB)
    red, blue = Image.new("RGB", (16, 16), (200, 30, 40)), Image.new("RGB", (16, 16), "blue")
    lossy = [encoded(red.convert("CMYK"), "JPEG"), encoded(red, "JPEG", progressive=True)]
    for file in (*lossy, encoded(red, "GIF", save_all=True, append_images=[blue])):
        np.testing.assert_allclose(pixels(file), np.asarray(red), atol=3)


@pytest.mark.parametrize("dtype", [np.uint16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 3])
def test_deep_tiff(dtype, channels):
    values = (RGB[..., :channels] * 251.37).astype(dtype)
    loaded = pixels(cv2.imencode(".tiff", values[..., ::-1])[1].tobytes())
    assert np.array_equal(loaded, values) and loaded.dtype == (np.float32 if dtype == np.uint16 else dtype)


def test_arrays_and_tensors(tmp_path):
    for array in (RGB, RGB[::-1], RGB[..., 0], RGB.astype(">f4"), RGB.astype(np.uint16) * 257, np.asfortranarray(RGB)):
        np.save(tmp_path / "a.npy", array)
        assert np.array_equal(pixels(array), np.atleast_3d(array))
        assert np.array_equal(pixels(tmp_path / "a.npy"), np.atleast_3d(array))
    x = torch.rand(1, 3, 4, 5).bfloat16().contiguous(memory_format=torch.channels_last)[0][None]
    torch.save(x, tmp_path / "x.pt")
    loaded = rl.load_image(tmp_path / "x.pt")
    assert torch.equal(loaded, x) and (loaded.stride(), loaded.dtype) == (x.stride(), x.dtype)


def test_a_saved_image_of_three_axes_and_a_short_array():
    for x in (torch.from_numpy(RGB), torch.from_numpy(RGB).permute(2, 0, 1).contiguous()):
        assert np.array_equal(pixels(saved(x)), RGB)
    assert np.array_equal(pixels(RGB[:4]), RGB[:4])


def test_paths_as_people_give_them(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    path = tmp_path / "été 写真.JPG"
    path.write_bytes(encoded(Image.fromarray(RGB), "PNG"))
    for text in (path, f'"{path}"', f" '{path}'\n", f"~/{path.name}", path.as_uri(), str(path).replace(" ", "\\ ")):
        assert np.array_equal(pixels(text), RGB)


def saved(value, save=torch.save):
    save(value, file := io.BytesIO())
    return file.getvalue()


def npy(array):
    return saved(array, lambda value, file: np.save(file, value))


@pytest.mark.parametrize(
    "source, cause",
    [
        (b"", "empty"),
        (b"just words", "not an image"),
        (encoded(Image.fromarray(RGB), "PNG")[:200], "truncated"),
        (encoded(Image.fromarray(RGB), "PNG")[:20], "truncated"),
        (encoded(Image.fromarray(RGB), "JPEG")[:-60], "truncated"),
        (png(9, 9, 16, 2, [bytes(range(54))] * 9)[:60], "truncated"),
        (npy(RGB)[:-9], "truncated"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "pillow-heif"),
        (png(30_000, 30_000, 8, 0, [b""]), "50 megapixels"),
        (npy(RGB).replace(b"(10, 14, 3), }      ", b"(99999, 99999, 3), }"), "50 megapixels"),
        (saved(torch.zeros(1).expand(1, 1, 10**5, 10**5)), "50 megapixels"),
        (np.zeros((3, 9, 3)), "ambiguous"),
        (np.zeros((3, 9, 9)), "ambiguous"),
        (saved(torch.zeros(3, 9, 3)), "ambiguous"),
        (np.zeros(5), "H×W"),
        (npy(np.array([[None]])), "object"),
        (saved({"x": torch.zeros(2, 2)}), "dict"),
        (saved(io.StringIO), "weights_only"),
        ("no such file.png", "No such file"),
        (".", "folder"),
        (7, "int"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_names_its_cause(source, cause):
    with pytest.raises(ValueError, match=cause):
        rl.load_image(source)


DEEP = np.random.RandomState(0).randint(0, 1024, (16, 16, 3)).astype(np.uint16)
NEEDS_AVIF = pytest.mark.skipif(".avif" not in Image.registered_extensions(), reason="this Pillow has no AVIF")


@NEEDS_AVIF
@pytest.mark.parametrize("length", [40, 100, 250])
def test_a_cut_avif_is_not_said_to_need_a_plug_in(length):
    with pytest.raises(ValueError, match="truncated or damaged"):
        rl.load_image(imagecodecs.avif_encode(RGB)[:length])


def tiff(values, **options):
    tifffile.imwrite(file := io.BytesIO(), values, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "file, values",
    [
        (b"P6 16 16 65535\n" + DEEP.astype(">u2").tobytes(), DEEP),
        (b"P5\n# twelve bits\n16 16\n4095\n" + DEEP[..., 0].astype(">u2").tobytes(), DEEP[..., :1]),
        (b"P2 2 1 100 3 97", [[[3], [97]]]),
        (imagecodecs.jpeg2k_encode(DEEP * 60, level=0), DEEP * 60),
        pytest.param(imagecodecs.avif_encode(DEEP, level=100, bitspersample=10), DEEP, marks=NEEDS_AVIF),
        (tiff(np.int8([[-5, 5]])), [[[-5], [5]]]),
        (tiff(np.uint32([[7, 2**32 - 1]])), [[[7], [2**32 - 1]]]),
        (tiff(DEEP, bigtiff=True), DEEP),
        (tiff(DEEP.astype(np.float16) / 8, photometric="rgb"), DEEP / 8),
        (tiff(DEEP.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), DEEP),
        (saved(RGB, lambda value, file: np.savez(file, value)), RGB),
    ],
    ids=["PPM", "PGM", "plain", "JPEG-2000", "AVIF", "int8", "uint32", "BigTIFF", "float16", "planar", "npz"],
)
def test_a_file_gives_its_stored_values(file, values):
    assert np.array_equal(pixels(file), values)


@pytest.mark.parametrize(
    "values, options",
    [
        *((RGB, dict(compression=kind)) for kind in ("webp", "jpeg2000", "png", "lerc")),
        (RGB[..., :2], dict(photometric="minisblack", planarconfig="contig")),
        (np.dstack([RGB, RGB]), dict(photometric="minisblack", planarconfig="contig")),
        (np.dstack([RGB, RGB[..., 0]]), dict(photometric="rgb", extrasamples=["unspecified"])),
    ],
)
def test_a_tiff_keeps_every_band(values, options):
    assert np.array_equal(pixels(tiff(values, **options)), values)


def test_a_tiffs_preview_is_no_page_of_its_image():
    file = encoded(Image.fromarray(RGB), "TIFF", save_all=True, append_images=[Image.fromarray(RGB[::2, ::2])])
    assert np.array_equal(pixels(file), RGB)


@pytest.mark.parametrize(
    "file, cause",
    [
        (tiff(np.zeros((20, 26, 5), "f4")), "stack of 20 pages"),
        (tiff(np.zeros((5, 8, 9), "u1"), imagej=True), "stack of 5 pages"),
        (tiff(np.zeros((5, 8, 9), "u1"), truncate=True), "stack of 5 pages"),
        (encoded(Image.fromarray(RGB), "TIFF", save_all=True, append_images=[Image.fromarray(RGB)]), "stack of 2"),
        (tiff(np.zeros((8, 9, 5), "u1"), photometric="separated", planarconfig="contig"), "no extra band"),
        (tiff(RGB[..., 0], photometric="miniswhite", compression="png"), "compression"),
        (saved(torch.zeros(3, 8, 9), lambda x, file: torch.save(x, file, pickle_protocol=4)), "pickle_protocol"),
        (imagecodecs.jpeg8_encode(DEEP[..., 0].copy(), bitspersample=12), "12 bits"),
        (b"RIFF\x24\0\0\0WAVEfmt " + bytes(28), "not an image"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_sound_file_that_is_refused_is_not_called_damaged(file, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        rl.load_image(file)
    assert "damaged" not in str(refusal.value) and "truncated" not in str(refusal.value)


@pytest.mark.parametrize("file", [imagecodecs.png_encode(DEEP), tiff(DEEP)], ids=["PNG", "TIFF"])
def test_a_deep_image_that_pillow_opened_keeps_its_bits_and_stays_usable(file):
    image = Image.open(io.BytesIO(file))
    assert np.array_equal(pixels(image), DEEP)
    assert np.array_equal(np.asarray(image), DEEP >> 8)


def test_a_recorded_bool_mask_means_what_the_input_means():
    mask = RGB[..., 0] > 128
    for given in (mask, torch.from_numpy(mask)[None, None].byte(), torch.from_numpy(mask)[None, None]):
        custom = {"right": mask[::2, ::2], "wrong": ~mask[::2, ::2]}
        result = rl.compare(rl.Case(given, size=(5, 7)), runners=[], custom=custom)
        assert result.finding("right").verdict == "identical" and result.finding("wrong").unequal == 35


def test_a_palette_image_that_a_function_returns_is_read_as_its_colours():
    indexed = Image.fromarray(RGB).quantize(8)
    case = rl.Case(indexed, size=(5, 7))
    result = rl.compare(case, runners=[], libraries={"mine": lambda x, **_: indexed.crop((0, 0, 7, 5))})
    assert result["mine"].output.equal(case.input[..., :5, :7]) and case.input.shape[1] == 3


def test_a_recorded_output_is_held_to_the_limits():
    with pytest.raises(ValueError, match="50 megapixels"):
        rl.compare(rl.Case(RGB, size=3), runners=[], custom={"mine": torch.zeros(1).expand(1, 1, 8000, 8000)})


def test_pillow_resizes_uint16():
    case = rl.Case(torch.from_numpy(DEEP).permute(2, 0, 1)[None], mode="bilinear", size=25)
    assert rl.compare(case, runners=["pillow"]).finding("pillow").verdict == "rounding"
