"""The cases on which kernels go wrong. They are the same each time, and each has a reason."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from ..._case.case import WITHOUT_CORNERS, Case
from ..._case.preparing import prepared
from ..._case.typed import parse_scale, parse_size
from ..._runners.pytorch import takes
from ..._runners.runner import Shipped

_PACKED = ("", ".movedim(1, -1).contiguous().movedim(-1, 1)")  # contiguous and channels-last, as code that follows x


class Hard(NamedTuple):
    """Shapes are given for three spatial axes. With fewer, the first ones are left out."""

    reason: str
    shape: str
    size: str = ""
    scale: str = ""
    layouts: tuple[str, ...] = ()  # by default, contiguous and channels-last take turns
    peak: float = 100  # floats run from -peak to peak
    keywords: dict[str, Any] = {}


# Sides differ wherever they can, so that no mix-up of two axes goes unseen. The batch and the channels also grow one
# at a time, so that a report can say which of them matters. The first two are the plain ones.
HARD = [
    Hard("unequal sides", "1×2×4×9×7", "6×5×12", layouts=_PACKED),
    Hard("3 channels", "1×3×5×10×13", "4×17×9", layouts=_PACKED),
    Hard("one channel", "1×1×3×7×10", "5×11×6"),
    Hard("a batch of 2 with 4 channels", "2×4×2×5×7", "3×8×11", layouts=_PACKED),
    Hard("a batch of 3 with 5 channels", "3×5×3×6×8", "4×9×5", layouts=_PACKED),
    Hard("16 channels, which fill vectors", "1×16×2×4×6", "3×7×5", layouts=_PACKED),
    Hard("131 channels, which leave a tail", "1×131×2×3×5", "3×5×4", layouts=_PACKED),
    Hard("a batch of 9", "9×2×2×5×4", "3×4×7"),
    Hard("exactly twice the size", "2×3×2×5×6", "4×10×12", layouts=_PACKED),
    Hard("exactly half the size", "1×3×4×12×16", "2×6×8", layouts=_PACKED),
    Hard("the same size", "1×2×3×5×6", "3×5×6"),
    Hard("only the last axis changes", "1×2×3×6×7", "3×6×10"),
    Hard("the last axis keeps its size", "1×2×3×6×7", "5×11×7"),
    Hard("one pixel in", "1×2×1×1×1", "3×5×4"),
    Hard("one pixel out", "1×2×3×7×5", "1×1×1"),
    Hard("one row in, one column out", "1×2×2×1×6", "3×4×1"),
    Hard("ties, as at 12 to 74", "1×2×2×14×12", "3×46×74"),
    Hard("ties, as at 12 to 74", "1×2×6×12×45", "4×37×14"),
    Hard("a 10-fold enlargement", "1×2×2×3×4", "19×31×41"),
    Hard("an 18-fold shrink of over 32,768 pixels", "1×2×2×182×200", "1×10×11"),
    Hard("over 65,536 values out", "2×3×2×40×47", "2×101×113"),
    Hard("a row of 1,500 in", "1×2×2×3×1500", "2×2×431"),
    Hard("a row of 2,100 out", "1×2×2×2×97", "2×3×2100"),
    Hard("a column of 700", "1×2×2×700×3", "2×303×4"),
    Hard("a scale of 2", "1×2×2×4×5", scale="2×2×2"),
    Hard("unequal scales", "1×2×5×11×9", scale="1.3×0.63×1.71"),
    Hard("recomputed scales", "1×2×5×11×9", scale="1.3×0.63×1.71", keywords=dict(recompute_scale_factor=True)),
    Hard("a scale that keeps the size", "1×2×4×9×12", scale="1.2×1.1×1.07"),
    Hard("gaps between the values", "2×3×3×6×7", "4×9×5", layouts=(".repeat_interleave(2, -1)[..., ::2]",)),
    Hard("the last two axes swapped in memory", "2×3×3×6×7", "4×9×5", layouts=(".mT.contiguous().mT",)),
    Hard("a batch with a stride of 0", "2×3×3×6×7", "4×9×5", layouts=("[:1].expand_as(x)",)),
    Hard("channels-last, then x[0][None]", "1×3×3×6×7", "4×9×5", layouts=(f"{_PACKED[1]}[0][None]",)),
    Hard("values up to 20,000", "1×2×4×9×11", "3×4×5", peak=20_000),
    Hard("values under 0.001", "1×2×4×9×7", "6×5×12", peak=0.001),
    Hard("inference mode", "1×2×4×9×7", "6×5×12", keywords=dict(grad_mode="inference", requires_grad=False)),
]


class Chosen(NamedTuple):
    hard: Hard
    layout: str
    case: Case


def input_source(shape: tuple[int, ...], dtype: torch.dtype, peak: float, layout: str) -> str:
    """Lines of plain torch that make `x`, so that a regression test can hold them."""
    spread = f"(2 * x - 1) * {peak}" if dtype.is_floating_point else f"x * {2 if dtype == torch.bool else 256} // 1"
    return (
        f"x = torch.rand({shape}, dtype=torch.float64, generator=torch.Generator().manual_seed(0))\n"
        f"x = ({spread}).to({dtype})\n" + (f"x = x{layout}\n" if layout else "")
    )


def made_by(source: str, device: str) -> torch.Tensor:
    scope: dict[str, Any] = {"torch": torch}
    exec(source, scope)
    return prepared(scope["x"], "", "", device)[0]


def hard_cases(function: Shipped, axes: int, dtypes: list[torch.dtype], device: str, **call: Any) -> Iterator[Chosen]:
    """For one mode. None has a keyword that the function cannot take."""
    corners: list[bool | None] = [None]
    if call["mode"] not in WITHOUT_CORNERS and takes(function, "align_corners"):
        corners = [False if "align_corners" in function.required else None]
        corners += [] if call["mode"] == "lanczos" else [True]
    for (k, hard), (j, dtype) in itertools.product(enumerate(HARD), enumerate(dtypes)):
        shape: Any = parse_size(hard.shape)
        keywords = _amount(function, hard, shape, axes)
        if not keywords or (
            "recompute_scale_factor" in hard.keywords and not takes(function, "recompute_scale_factor")
        ):
            continue
        keywords |= call | {"requires_grad": call["requires_grad"] and dtype.is_floating_point} | hard.keywords
        # Each alignment and each layout is tried in every dtype. Their pairings take turns.
        turns = _PACKED if (k + j) % 2 else _PACKED[::-1]
        variants = itertools.product(hard.layouts, corners) if hard.layouts else zip(turns, itertools.cycle(corners))
        for layout, align_corners in variants:
            x = made_by(input_source((*shape[:2], *shape[-axes:]), dtype, hard.peak, layout), device)
            yield Chosen(hard, layout, Case(x, align_corners=align_corners, **keywords))


def _amount(function: Shipped, hard: Hard, shape: tuple[int, ...], axes: int) -> dict[str, Any]:
    """The size or the scales, as a tuple. A function that takes no size gets the scales that give it."""
    if hard.scale:
        scales: Any = parse_scale(hard.scale)
    else:
        size: Any = parse_size(hard.size)
        if takes(function, "size"):
            return {"size": size[-axes:]}
        scales = tuple((m + 0.25) / n for n, m in zip(shape[2:], size, strict=True))  # clear of the floor
    return {"scale_factor": scales[-axes:]} if takes(function, "scale_factor") else {}
