"""Files, bytes, PIL images and arrays to tensors."""

import io
import math
import os
import re
import warnings
import zipfile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote, urlparse

import numpy as np
import torch
from PIL import Image

from .decoding import Decoded, decode, decode_file
from .limits import check_size, limits
from .tensors import exact_copy

Stored = Decoded | np.ndarray | torch.Tensor  # an image is H×W(×C); an array or tensor is as it was saved
_MOST_CHANNELS = 4  # an axis this short is taken for the channels
_STARTS_AS_TEXT = re.compile(rb"(?!P[1-7]\s)(\xef\xbb\xbf)?[\s -~]+")  # but not as a Netpbm image does
_TEXT_READERS = (
    "np.loadtxt({})",
    "np.loadtxt({}, delimiter=',')",
    "np.loadtxt({}, delimiter=';')",
    # With brackets, a mark of the encoding, or a comma after the last number of a line.
    "np.loadtxt(line.translate(dict.fromkeys(b',[]', ' ')) for line in open({}, encoding='utf-8-sig'))",
    "np.loadtxt({}, skiprows=1)",
    "np.loadtxt({}, skiprows=1, delimiter=',')",
    "np.loadtxt({}, skiprows=1, delimiter=';')",
)


def load_image(source: Any) -> torch.Tensor:
    """A path, bytes, PIL image or H×W(×C) array as a 1×C×H×W tensor: RGB, alpha last.

    A file is turned upright by its EXIF tag. A PIL image stays as Pillow has it.
    Eight bits or fewer give uint8, other integers give floats with the stored values, and floats stay as stored.
    A `.pt` file gives its tensor, strides kept. Whatever cannot be read raises ValueError.
    """
    stored = read_stored(source)
    if isinstance(stored, torch.Tensor):
        return _batched(stored)
    if isinstance(stored, Decoded):
        stored = stored.pixels
    else:
        _check_layout(stored.shape)
    return to_tensor(np.atleast_3d(stored).transpose(2, 0, 1))[None]


def read_stored(source: Any) -> Stored:
    if isinstance(source, np.ndarray):
        _check_array(source.shape, source.dtype)
        return source
    name = "The image"
    try:
        if isinstance(source, Image.Image):
            return decode(source)
        if isinstance(source, bytes | bytearray | memoryview):
            return _from_file(io.BytesIO(source))
        if isinstance(source, str | os.PathLike):
            path = find_path(source)
            name = f"'{path.name}'"
            with path.open("rb") as file:
                if _STARTS_AS_TEXT.fullmatch(file.peek()):
                    _refuse_text(path)
                return _from_file(file)
    except Exception as error:  # decoders raise anything from OSError to SyntaxError
        is_clear = isinstance(error, ValueError | PermissionError | ImportError) or "support" in str(error)
        why = error if is_clear else f"It may be truncated or damaged ({error})."
        raise ValueError(f"{name} cannot be read. {why}") from error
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


def _refuse_text(path: Path) -> None:
    """Text holds no dtype and no channels, so the user reads it, with a line that has been tried on it."""
    for reader in _TEXT_READERS:
        line = reader.format(repr(str(path)))
        try:
            with warnings.catch_warnings(action="error", category=UserWarning):  # it only warns of finding nothing
                shape = eval(line).shape
        except (ValueError, UserWarning):
            continue
        raise ValueError(f"It is text, which holds numbers of shape {shape}. Read it, and pass that array: {line}")


def _from_file(file: IO[bytes]) -> Stored:
    """The format comes from the content, so a wrong extension does no harm."""
    head = file.read(8)
    size = file.seek(0, os.SEEK_END)
    file.seek(0)
    if not head:
        raise ValueError("The file is empty.")
    if head.startswith(b"\x93NUMPY"):
        return _from_npy(file, size)
    if head.startswith(b"PK\x03\x04"):
        return _from_zip(file)
    if head.startswith(b"\x80\x02\x8a\x0a"):  # torch's old format
        return _from_pt(file, size)
    return decode_file(file)


def _from_npy(file: IO[bytes], size: int) -> np.ndarray:
    version = np.lib.format.read_magic(file)
    read_header = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, _, dtype = read_header(file)
    _check_array(shape, dtype)
    if size - file.tell() < math.prod(shape) * dtype.itemsize:
        raise ValueError("The .npy file is truncated.")
    file.seek(0)
    return np.load(file, allow_pickle=False)


def _from_zip(file: IO[bytes]) -> Stored:
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        size = sum(member.file_size for member in archive.infolist())
        if any(name.endswith("data.pkl") for name in names):
            return _from_pt(file, size)
        if not all(name.endswith(".npy") for name in names):
            raise ValueError("It is a ZIP archive, but neither a .pt nor an .npz file. Unpack it first.")
        if len(names) != 1:
            listed = ", ".join(names).replace(".npy", "")
            raise ValueError(f"The .npz file holds {len(names)} arrays ({listed}). Load it yourself, and pass one.")
        with archive.open(names[0]) as member:
            return _from_npy(member, size)


def _from_pt(file: IO[bytes], size: int) -> torch.Tensor:
    def read(device: str) -> torch.Tensor:
        file.seek(0)
        try:
            with warnings.catch_warnings(action="ignore"):
                loaded = torch.load(file, map_location=device, weights_only=True)
        except Exception as error:
            raise ValueError(
                "torch.load refuses it with weights_only=True. Save one plain tensor, with the default pickle_protocol."
            ) from error
        if not isinstance(loaded, torch.Tensor):
            raise ValueError(f"The .pt file holds a {type(loaded).__name__}, not one tensor.")
        return loaded.detach()

    check_extent("The tensor", read("meta").shape)
    if size > 8 * limits.elements:
        raise ValueError("The tensor is a view of storage past the limit of elements. Save a clone of it.")
    return exact_copy(read("cpu"))


def _check_array(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif" or dtype.itemsize > 8:
        raise ValueError(f"An array of {dtype} is not an image.")
    check_extent("The array", shape)


def check_extent(what: str, shape: tuple[int, ...]) -> None:
    """Before the layout is known: whichever it is, the two longest axes are pixels."""
    lengths = sorted(shape)
    check_size(what, lengths[-2:], math.prod(lengths[:-2]))


def _check_layout(shape: tuple[int, ...]) -> None:
    advice = "Pass an N×C×H×W tensor to Case, which is used exactly as given."
    if len(shape) not in (2, 3) or 0 in shape:
        raise ValueError(f"An array must be H×W or H×W×C with no empty axis, but its shape is {shape}. {advice}")
    # A first axis that looks like channels makes C×H×W as likely a reading as H×W×C.
    if len(shape) == 3 and (shape[0] == shape[2] in (3, 4) or (shape[0] in (1, 3, 4) and shape[2] > _MOST_CHANNELS)):
        raise ValueError(f"The layout of an array of shape {shape} is ambiguous: H×W×C or C×H×W. {advice}")


def _batched(x: torch.Tensor) -> torch.Tensor:
    """Of three axes, the short one is the channels."""
    if not 2 <= x.ndim <= 5 or (x.ndim == 3 and (x.shape[0] <= _MOST_CHANNELS) == (x.shape[2] <= _MOST_CHANNELS)):
        raise ValueError(
            f"The layout of a tensor of shape {tuple(x.shape)} is ambiguous. "
            "Save it as N×C×H×W, or load it yourself and pass it to Case."
        )
    x = x.permute(2, 0, 1) if x.ndim == 3 and x.shape[2] <= _MOST_CHANNELS else x
    return x[(None,) * max(0, 4 - x.ndim)]


def to_tensor(pixels: np.ndarray) -> torch.Tensor:
    """A contiguous copy. Integers other than uint8 become the narrower float that holds every one."""
    _check_array(pixels.shape, pixels.dtype)
    dtype: Any = pixels.dtype.newbyteorder("=")
    if dtype.kind == "b":
        pixels = pixels * np.uint8(255)
        dtype = np.uint8
    elif dtype.kind in "iu" and dtype != np.uint8:
        peak = max(-int(pixels.min(initial=0)), int(pixels.max(initial=0)))
        if peak > 2**53:
            raise ValueError(f"It holds integers up to {peak:,}, which no float holds exactly.")
        dtype = np.float32 if peak <= 2**24 else np.float64
    return torch.from_numpy(np.array(pixels, dtype, order="C"))
