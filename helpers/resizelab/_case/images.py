"""Files, bytes, PIL images and arrays to tensors."""

import io
import math
import os
import re
import struct
import threading
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlparse

import numpy as np
import torch
from PIL import Image, UnidentifiedImageError

from .limits import check_size, limits
from .tensors import exact_copy

_PLUGINS = {"HEIC": "pillow-heif", "AVIF": "pillow-avif-plugin", "JPEG XL": "pillow-jxl-plugin"}
_ORIENTATION, _TIFF_BITS, _TIFF_SAMPLES = 274, 258, 277
_pillow_limit = threading.Lock()


def load_image(source: Any) -> torch.Tensor:
    """A path, bytes, PIL image or H×W(×C) array as a 1×C×H×W tensor: upright, RGB, alpha last.

    Eight bits or fewer give uint8, 16 bits give float32 with the stored values, and floats stay as stored.
    A `.pt` file gives its tensor, strides kept. Whatever cannot be read raises ValueError.
    """
    if isinstance(source, np.ndarray):
        return _from_array(source)
    name = "The image"
    try:
        if isinstance(source, Image.Image):
            return _to_tensor(_decode(source, None))
        if isinstance(source, bytes | bytearray | memoryview):
            return _from_file(io.BytesIO(source))
        if isinstance(source, str | os.PathLike):
            path = find_path(source)
            name = f"'{path.name}'"
            with path.open("rb") as file:
                return _from_file(file)
    except Exception as error:  # decoders raise anything from OSError to SyntaxError
        if not isinstance(error, ValueError):
            raise ValueError(f"{name} cannot be read: it is truncated, damaged or locked ({error}).") from error
        raise ValueError(f"{name} cannot be read. {error}") from error
    raise ValueError(f"Expected a path, bytes, a PIL image or a NumPy array, not {type(source).__name__}.")


def find_path(source: str | os.PathLike[str]) -> Path:
    """The file that a typed or pasted path means: as it stands if that exists, else without quotes and escapes."""
    text = os.fspath(source)
    bare = text.strip().strip("\"'“”‘’")
    if bare.startswith("file://"):
        bare = unquote(urlparse(bare).path)
    for candidate in (text, bare, re.sub(r"\\(.)", r"\1", bare)):
        path = Path(os.path.expanduser(candidate))
        if os.path.isfile(path):
            return path
        if candidate and os.path.isdir(path):
            raise ValueError(f"'{bare}' is a folder, not a file.")
    raise ValueError(f"No such file: '{bare}'.")


def _from_file(file: IO[bytes]) -> torch.Tensor:
    """The format comes from the content, so a wrong extension does no harm."""
    head = file.read(32)
    file.seek(0)
    if not head:
        raise ValueError("The file is empty.")
    if head.startswith(b"\x93NUMPY"):
        return _from_npy(file)
    if head.startswith((b"PK\x03\x04", b"\x80\x02\x8a\x0a")):
        return _from_pt(file)
    # Pillow has a pixel limit of its own, which would overrule a raised limit of ours.
    with _pillow_limit, warnings.catch_warnings(action="ignore"):
        theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return _to_tensor(_decode(Image.open(file), file))
        except UnidentifiedImageError:
            if head.startswith((b"II*\0", b"MM\0*")):
                return _to_tensor(_deep_tiff(file))
            raise ValueError(_unknown_format(head)) from None
        finally:
            Image.MAX_IMAGE_PIXELS = theirs


def _unknown_format(head: bytes) -> str:
    kind = None
    if head[4:8] == b"ftyp" and re.search(rb"avi[fs]|he[iv][cxms]|m[is]f1", head[8:]):
        kind = "AVIF" if b"avi" in head else "HEIC"
    elif head.startswith(b"\xff\x0a") or head[4:8] == b"JXL ":
        kind = "JPEG XL"
    if kind:
        return f"It is {kind}, which needs a Pillow plug-in: install {_PLUGINS[kind]} and register it, or convert it."
    if head.startswith((b"\x89PNG", b"\xff\xd8", b"GIF8", b"RIFF")):
        return "The file is truncated or damaged in its header."
    return "It is not an image in a known format (PNG, JPEG, WebP, BMP, GIF, TIFF, .npy or .pt)."


def _decode(image: Image.Image, file: IO[bytes] | None) -> np.ndarray:
    check_size("The image", image.size[::-1], len(image.getbands()))
    if file and image.format == "TIFF":
        tags = image.tag_v2  # type: ignore[attr-defined]
        if max(tags.get(_TIFF_BITS, (1,))) > 8 and (tags.get(_TIFF_SAMPLES, 1) > 1 or tags[_TIFF_BITS][0] > 32):
            return _deep_tiff(file)
    key = image.info.get("transparency")
    depth, colour_type = 8, None
    if file and image.format == "PNG":
        file.seek(24)
        depth, colour_type = file.read(2)
    image.load()  # raises on a truncated file
    if file and depth == 16 and colour_type != 0:  # Pillow cuts 16-bit colour to 8 bits
        pixels = _opencv_decode(file)
        pixels = pixels[..., [0, 3]] if colour_type == 4 else pixels
    elif image.mode == "F" or image.mode.startswith("I"):
        pixels = np.asarray(image)
        if key is not None:
            pixels = np.dstack([pixels, np.where(pixels == key, 0, 65535).astype(pixels.dtype)])
    elif image.mode in ("1", "L") and key is not None:
        pixels = np.asarray(image.convert("L"))
        if isinstance(key, int) and key < 2**depth:  # the key is at the file's depth, the pixels at 8 bits
            key *= 255 // (2**depth - 1)
        pixels = np.dstack([pixels, np.where(pixels == key, 0, 255).astype(np.uint8)])
    else:
        grey = image.mode in ("1", "L", "LA", "La")
        colours = "L" if grey else "RGB"
        pixels = np.asarray(image.convert(f"{colours}A" if image.has_transparency_data else colours))
    return _upright(pixels, image.getexif().get(_ORIENTATION, 1))


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    return pixels[::-1] if orientation in (3, 4, 7, 8) else pixels


def _deep_tiff(file: IO[bytes]) -> np.ndarray:
    """Colour of 16 bits or floats, which Pillow cuts or refuses. OpenCV turns a TIFF upright itself."""
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    file.seek(0)
    tags = ImageFileDirectory_v2(file.read(8))
    try:
        file.seek(tags.next or 0)
        tags.load(file)
        height, width = tags[257], tags[256]
    except (KeyError, struct.error):
        raise ValueError("The TIFF file is truncated or damaged in its header.") from None
    check_size("The image", (height, width), tags.get(_TIFF_SAMPLES, 1))
    pixels = _opencv_decode(file)
    if np.atleast_3d(pixels).shape[2] != tags.get(_TIFF_SAMPLES, 1) or tags.get(284) == 2 or tags.get(262, 2) > 2:
        raise ValueError("A TIFF of over 8 bits is read only as interleaved grey, RGB or RGBA. Save it as .npy.")
    return pixels


def _opencv_decode(file: IO[bytes]) -> np.ndarray:
    import cv2

    file.seek(0)
    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("The file is truncated or damaged.")
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 and pixels.shape[2] > 2 else pixels


def _from_npy(file: IO[bytes]) -> torch.Tensor:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    _check_array(shape, dtype)
    start = file.tell()
    if file.seek(0, os.SEEK_END) - start < math.prod(shape) * dtype.itemsize:
        raise ValueError("The .npy file is truncated.")
    file.seek(0)
    return _to_tensor(np.load(file, allow_pickle=False))


def _from_array(array: np.ndarray) -> torch.Tensor:
    _check_array(array.shape, array.dtype)
    return _to_tensor(array)


def _check_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    advice = "Pass an N×C×H×W tensor to Case, which is used exactly as given."
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise ValueError(f"An array of {dtype} is not an image.")
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"An array must be H×W or H×W×C with no empty axis, but its shape is {shape}. {advice}")
    # A first axis that looks like channels makes C×H×W as likely a reading as H×W×C.
    if len(shape) == 3 and (shape[0] == shape[2] in (3, 4) or shape[0] in (1, 3, 4) and shape[2] > 4):
        raise ValueError(f"The layout of an array of shape {shape} is ambiguous: H×W×C or C×H×W. {advice}")
    check_size("The array", shape[:2], math.prod(shape[2:]))


def _to_tensor(pixels: np.ndarray) -> torch.Tensor:
    dtype = pixels.dtype.newbyteorder("=")
    if dtype.kind == "b":
        pixels, dtype = pixels * np.uint8(255), np.dtype(np.uint8)
    elif dtype.kind in "iu" and dtype != np.uint8:  # the narrower float that holds every stored value
        dtype = np.dtype(np.float32 if max(-int(pixels.min()), int(pixels.max())) <= 2**24 else np.float64)
    planes = pixels[None] if pixels.ndim == 2 else pixels.transpose(2, 0, 1)
    return torch.from_numpy(np.array(planes, dtype=dtype, order="C"))[None]


def _from_pt(file: IO[bytes]) -> torch.Tensor:
    def read(device: str) -> torch.Tensor:
        file.seek(0)
        try:
            loaded = torch.load(file, map_location=device, weights_only=True)
        except Exception as error:
            raise ValueError(
                "It is damaged, or not a .pt file of one plain tensor (it is read with weights_only=True)."
            ) from error
        if not isinstance(loaded, torch.Tensor):
            raise ValueError(f"The .pt file holds a {type(loaded).__name__}, not one tensor.")
        return loaded.detach()

    shape = read("meta").shape
    if not 2 <= len(shape) <= 5 or len(shape) == 3 and (shape[0] <= 4) == (shape[2] <= 4):
        raise ValueError(
            f"The layout of a tensor of shape {tuple(shape)} is ambiguous. "
            "Save it as N×C×H×W, or load it yourself and pass it to Case."
        )

    def batched(x: torch.Tensor) -> torch.Tensor:
        """Of three axes, the one of at most four values is the channels."""
        x = x.permute(2, 0, 1) if x.ndim == 3 and x.shape[2] <= 4 else x
        return x[(None,) * max(0, 4 - x.ndim)]

    full = batched(torch.empty(shape, device="meta")).shape
    check_size("The tensor", full[2:], full[0] * full[1])
    if zipfile.is_zipfile(file) and sum(i.file_size for i in zipfile.ZipFile(file).infolist()) > 8 * limits.elements:
        raise ValueError("The tensor is a view of storage past the limit of elements. Save a clone of it.")
    return batched(exact_copy(read("cpu")))
