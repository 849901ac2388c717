"""Resizes written from scratch, sharing no code with the kit: correct ones, and one in which faults can be planted."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F

SMOOTH = ("linear", "bilinear", "trilinear", "bicubic")


def _kernel(mode: str, t: np.ndarray, a: float) -> np.ndarray:
    if mode == "bicubic":
        return np.where(t <= 1, (a + 2) * t**3 - (a + 3) * t**2 + 1, a * (t**3 - 5 * t**2 + 8 * t - 4) * (t < 2))
    return np.sinc(t) * np.sinc(t / 3) * (t < 3) if mode == "lanczos" else np.maximum(0, 1 - t)


@dataclass(frozen=True)
class Planted:
    """A correct resize by default. Each field is one way to be wrong."""

    grid: str = ""  # "corners", "no offset" or "centres", in place of the call's
    shift: tuple[float, ...] = (0, 0, 0)
    stretch: float = 1
    short_step: bool = False
    mode: str = ""
    coefficient: float | None = None
    other_antialias: bool = False
    border: str = ""
    narrow: str = ""  # a dtype for the values between passes, or "8 bits"
    narrow_coordinates: str = ""
    factors: tuple[float, ...] = (1,)
    offset: float = 0
    reverses: bool = False
    transposes: bool = False
    rounds: str = "round"
    wraps: bool = False
    flips: bool = False
    margin: int = 0  # it resizes to so many more pixels at each end, and crops them; if negative, it pads
    items: tuple[int, ...] = ()  # the batch item that each is taken from
    premultiplies: bool = False
    extra: int = 0  # pixels too many on each axis
    damage: str = ""  # a fault that has no cause to name

    @lru_cache(16)  # noqa: B019
    def matrix(self, n: int, m: int, k: int, mode: str, corners: bool, antialias: bool) -> np.ndarray:
        grid = self.grid or ("corners" if corners else "no offset" if mode == "nearest" else "centres")
        step = (n - 1) / max(m - 1, 1) if grid == "corners" else (n - self.short_step) / m
        step, i = step * self.stretch, np.arange(m)
        c = ((i + 0.5) * step - 0.5 if grid == "centres" else i * step) + self.shift[k]
        if self.narrow_coordinates:
            c = torch.tensor(c).float().to(getattr(torch, self.narrow_coordinates)).double().numpy()
        a = self.coefficient or (-0.5 if (antialias and mode == "bicubic") or self.mode == "bicubic" else -0.75)
        mode, weights = self.mode or mode, np.zeros((m, n))
        if mode.startswith("nearest"):
            weights[i, np.floor(c + (grid != "no offset") / 2 + 1e-9).clip(0, n - 1).astype(int)] = 1
            return weights
        if mode == "area":
            for row in i:
                weights[row, row * n // m : -(-(row + 1) * n // m)] = 1
            return weights / weights.sum(axis=1, keepdims=True)
        width = max(1, step) if antialias != self.other_antialias else 1
        reach = math.ceil(3 * width)
        taps = np.floor(c).astype(int)[:, None] + np.arange(-reach, reach + 2)
        w = _kernel(mode, np.abs(taps - c[:, None]) / width, a)
        inside, border = (taps >= 0) & (taps < n), self.border or ("renormalise" if antialias else "edge")
        total = (w * inside if border == "renormalise" else w).sum(axis=1, keepdims=True)
        w = w / np.where(total == 0, 1, total)
        if border in ("renormalise", "zero"):
            w, border = w * inside, "edge"
        margin = int(np.abs(taps).max()) + 1
        np.add.at(weights, (i[:, None], np.pad(np.arange(n), margin, border)[taps + margin]), w)
        return weights

    def __call__(self, x, size, mode, align_corners=None, antialias=False):
        y = x.double().flip(1) if self.reverses else x.double()
        y = y.mT if self.transposes else y
        y = y[list(self.items)] if self.items else y
        if self.premultiplies:
            y = torch.cat([y[:, :-1] * y[:, -1:], y[:, -1:]], 1)
        for k, m in enumerate(size):
            m += 2 * self.margin + self.extra
            matrix = self.matrix(y.shape[2 + k], m, k, mode, bool(align_corners), antialias)
            y = (y.movedim(2 + k, -1) @ torch.from_numpy(matrix).T).movedim(-1, 2 + k)
            if self.narrow.endswith("16"):
                y = y.to(getattr(torch, self.narrow)).double()
        if self.premultiplies:
            y = torch.cat([y[:, :-1] / y[:, -1:], y[:, -1:]], 1)
        y = F.pad(y, [-self.margin] * 2 * len(size))
        if self.narrow == "8 bits":
            y = y.round() if x.max() > 1 else (y * 255).round() / 255
        factors = torch.tensor(self.factors, dtype=torch.float64).reshape(-1, *[1] * len(size))
        y = _damaged(y * factors + self.offset, self.damage, float(x.detach().abs().max()))
        y = y.flip(-1) if self.flips else y
        if x.is_floating_point():
            return y.to(x.dtype)
        y = getattr(torch, self.rounds)(y.round(decimals=9))
        return (y % 256 if self.wraps else y.clamp(0, 255)).to(x.dtype)


def _damaged(y: torch.Tensor, damage: str, peak: float) -> torch.Tensor:
    last = (0, 0, *(n - 1 for n in y.shape[2:]))
    if damage == "one pixel":
        y[last] += -0.2 * peak if y[last] > peak / 2 else 0.2 * peak
    elif damage == "last line":
        y[..., -1] = 0
    elif damage == "noise":
        y = y + 0.02 * peak * torch.randn(y.shape, generator=torch.Generator().manual_seed(0))
    elif damage == "gamma":
        y = peak * (y / peak).clamp(min=0) ** 0.8
    return y


def _stored(y: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype)


def _working(x: torch.Tensor) -> torch.Tensor:
    return x if x.dtype == torch.float64 else x.float()


def by_matrix(x, size, mode, align_corners=None, antialias=False):
    y = _working(x)
    for k, m in reversed(list(enumerate(size))):
        matrix = torch.from_numpy(Planted().matrix(y.shape[2 + k], m, k, mode, bool(align_corners), antialias))
        y = (y.movedim(2 + k, -1) @ matrix.to(y.dtype).T).movedim(-1, 2 + k)
    return _stored(y, x)


def by_lerp(x, size, mode, align_corners=None):
    y = _working(x)
    for axis, m in enumerate(size, start=2):
        n, i = y.shape[axis], torch.arange(m, dtype=y.dtype)
        c = i * ((n - 1) / max(m - 1, 1)) if align_corners else ((i + 0.5) * n / m - 0.5).clamp(min=0)
        first, second = (y.index_select(axis, (c.long() + k).clamp(max=n - 1)) for k in (0, 1))
        y = torch.lerp(first, second, c.frac().reshape(-1, *[1] * (y.ndim - axis - 1)))
    return _stored(y, x)


def by_grid_sample(x, size, mode, align_corners=None):
    y, corners = _working(x), bool(align_corners)
    identity = torch.eye(2, 3, dtype=y.dtype).expand(len(y), 2, 3)
    grid = F.affine_grid(identity, [*y.shape[:2], *size], align_corners=corners)
    return _stored(F.grid_sample(y, grid, mode, "border", corners), x)


def by_fixed_point(x, size, mode, align_corners=None, antialias=False):
    """Weights of 14 bits, and a rounding to whole numbers after each pass."""
    y = x.long()
    for k, m in reversed(list(enumerate(size))):
        matrix = Planted().matrix(y.shape[2 + k], m, k, mode, bool(align_corners), antialias)
        weights = torch.from_numpy(np.rint(matrix * 2**14)).long()
        y = (y.movedim(2 + k, -1) @ weights.T + 2**13 >> 14).movedim(-1, 2 + k)
    return _stored(y, x)


def clamped(x, **keywords):
    return by_matrix(x, **keywords).clamp(0, 255 if x.max() > 1 else 1)


def by_index(x, size, mode):
    """In integers, with the ties of nearest-exact broken downward where floating point could do so too."""
    for axis, m in enumerate(size, start=2):
        n, i = x.shape[axis], torch.arange(m)
        down = 0 if n % m == 0 else 1  # any other step that has ties is inexact in binary
        x = x.index_select(axis, i * n // m if mode == "nearest" else ((2 * i + 1) * n - down) // (2 * m))
    return x
