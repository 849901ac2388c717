"""An image file's stored values, as H×W(×C): RGB, alpha last.

Pillow knows the most formats, but cuts or rescales whatever is not 8-bit. There a decoder that keeps the values
takes over.
"""

import re
import threading
import warnings
from typing import IO, Any, NamedTuple

import numpy as np
from PIL import Image, UnidentifiedImageError

from .limits import check_size

_PLUGINS = {"HEIC": "pillow-heif", "AVIF": "pillow-avif-plugin", "JPEG XL": "pillow-jxl-plugin"}
_TIFF_SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
_DEEP_FORMATS = ("PNG", "TIFF", "PPM", "JPEG2000", "AVIF", "SGI")  # these can hold more than 8 bits
_ORIENTATION = 274  # the EXIF tag
_A_STACK = (
    "The TIFF is a stack of {} pages, which could be bands, rows, slices or frames. "
    "Read it with tifffile.imread, and pass an H×W×C array or an N×C×H×W tensor."
)
_pillow_limit = threading.Lock()


class Decoded(NamedTuple):
    """Pixels from an image format, whose layout is therefore known."""

    pixels: np.ndarray


def decode_file(file: IO[bytes], turn: bool = True) -> Decoded:
    """With `turn`, as its EXIF tag says. A TIFF is always turned, as Pillow does that too."""
    file.seek(0)
    head = file.read(32)
    is_tiff = head.startswith(_TIFF_SIGNATURES)
    pixels = _by_tifffile(file) if is_tiff else None
    if pixels is not None:
        return Decoded(pixels)
    # Pillow has a pixel limit of its own, which would overrule a raised limit of ours.
    with _pillow_limit, warnings.catch_warnings(action="ignore"):
        theirs = Image.MAX_IMAGE_PIXELS
        Image.MAX_IMAGE_PIXELS = None
        try:
            image = Image.open(file)
            pixels = _pixels(image, file)
            return Decoded(_upright(pixels, image.getexif().get(_ORIENTATION, 1)) if turn else pixels)
        except OSError as error:
            if is_tiff or isinstance(error, UnidentifiedImageError):
                raise ValueError(_unknown_format(head)) from None
            raise
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def decode(image: Any) -> Decoded:
    """A PIL image, the way up that Pillow has it: Pillow keeps the EXIF tag through every change, and never applies it.

    One that is opened but not yet loaded is read from its file, if Pillow might cut it to 8 bits.
    """
    if image.format in _DEEP_FORMATS and image.tile and image.fp and getattr(image, "n_frames", 1) == 1:
        return decode_file(image.fp, turn=False)
    return Decoded(_pixels(image, None))


def _pixels(image: Image.Image, file: IO[bytes] | None) -> np.ndarray:
    check_size("The image", image.size[::-1], len(image.getbands()))
    pixels = _kept_whole(image, file) if file else None
    return _through_pillow(image) if pixels is None else pixels


def _kept_whole(image: Any, file: IO[bytes]) -> np.ndarray | None:
    """The stored values, where Pillow would change them."""
    import imagecodecs

    codec, arguments = (image.tile[0].codec_name, image.tile[0].args) if image.tile else ("", "")
    file.seek(0)
    match image.format:
        case "PNG" if "16" in arguments or "transparency" in image.info:
            return imagecodecs.png_decode(file.read())
        case "JPEG2000":
            pixels = imagecodecs.jpeg2k_decode(file.read())
        case "AVIF":
            pixels = imagecodecs.avif_decode(file.read(), index=0 if image.n_frames > 1 else None)
        case "PPM" if codec != "raw" and image.mode not in ("1", "F"):
            return _netpbm(image, file, largest=int(arguments[-1]))
        case "SGI" if codec == "SGI16" or arguments[-1] == 2:
            raise ValueError("It is an SGI image of 16 bits, which Pillow would cut to 8. Save it as PNG or TIFF.")
        case _:
            return None
    return None if pixels.dtype == np.uint8 else pixels


def _through_pillow(image: Image.Image) -> np.ndarray:
    if image.mode == "F" or image.mode.startswith("I"):
        return np.asarray(image)
    colours = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return np.asarray(image.convert(f"{colours}A" if image.has_transparency_data else colours))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _by_tifffile(file: IO[bytes]) -> np.ndarray | None:
    """Every band of a TIFF. None for a picture whose colours Pillow has to work out, such as a palette or CMYK."""
    import tifffile

    file.seek(0)
    try:
        with tifffile.TiffFile(file, name="image") as tiff:
            page = tiff.pages.first
            if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > tiff.filehandle.size:
                raise ValueError("The TIFF file is truncated.")
            check_size("The image", (page.imagelength, page.imagewidth), page.samplesperpixel)
            # Pages of another size are previews.
            elements = sum(series.size for series in tiff.series if series.keyframe.shape == page.shape)
            if elements > page.size or page.imagedepth > 1:
                raise ValueError(_A_STACK.format(elements * page.imagedepth // page.size))
            colours = tifffile.PHOTOMETRIC(page.photometric).name
            bits = np.max(page.bitspersample)
            is_premultiplied = page.extrasamples == (tifffile.EXTRASAMPLE.ASSOCALPHA,) and colours == "RGB"
            is_plain = colours in ("MINISBLACK", "RGB") and bits == 8 and not is_premultiplied
            if is_plain or (bits > 8 and colours in ("MINISBLACK", "MINISWHITE", "RGB")):
                pixels = page.asarray(squeeze=False)  # planes, depth, height, width, interleaved samples
                pixels = np.moveaxis(pixels, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
                return _upright(pixels, page.tags.valueof(_ORIENTATION, 1))
            if bits > 8 or tifffile.EXTRASAMPLE.UNSPECIFIED in page.extrasamples:
                raise ValueError(f"A {colours} TIFF is read only with up to 8 bits and no extra band. Save it as .npy.")
            return None
    except (tifffile.TiffFileError, IndexError):
        raise ValueError("The TIFF file is truncated or damaged in its header.") from None


def _netpbm(image: Image.Image, file: IO[bytes], largest: int) -> np.ndarray:
    """A PGM or PPM whose values run to `largest`, which Pillow stretches or cuts to 255."""
    import cv2

    if largest <= 255:
        return np.rint(np.asarray(image) * (largest / 255)).astype(np.uint8)
    pixels = cv2.imdecode(np.frombuffer(file.read() + b"\n", np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("The file is truncated or damaged.")
    return pixels[..., ::-1] if pixels.ndim == 3 else pixels


def _unknown_format(head: bytes) -> str:
    kind = None
    if head[4:8] == b"ftyp" and re.search(rb"avi[fs]|he[iv][cxms]|m[is]f1", head[8:]):
        kind = "AVIF" if b"avi" in head else "HEIC"
    elif head.startswith(b"\xff\x0a") or head[4:8] == b"JXL ":
        kind = "JPEG XL"
    if kind and kind not in Image.SAVE:  # Pillow lists a format there only if it has the codec
        return f"It is {kind}, which needs a Pillow plug-in: install {_PLUGINS[kind]} and register it, or convert it."
    if head.startswith(_TIFF_SIGNATURES):
        return "It is a TIFF whose colours or compression Pillow cannot decode. Save it as PNG or .npy."
    if head.startswith(b"\xff\xd8"):
        return "It is a JPEG that Pillow cannot open: one of 12 bits, say, or one whose header is incomplete."
    if kind or head.startswith((b"\x89PNG", b"GIF8")) or head[8:12] == b"WEBP":
        return "The file is truncated or damaged in its header."
    return "It is not an image in a known format (such as PNG, JPEG, WebP, BMP, GIF, TIFF, .npy, .npz or .pt)."
