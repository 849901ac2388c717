"""The plans that no pair of levels gives: special ones, neighbours, large ones, and those to compile."""

from collections.abc import Iterator

from ..._referee.definition import AXIS_NAMES
from .plans import Plan

# Shapes are given for three spatial axes. With fewer, the first ones are left out.
PLAIN = Plan("a plain case", (2, 3, 4, 9, 7), (6, 5, 12))
_SPECIAL = [
    Plan("an empty batch", (0, 3, 4, 9, 7), (6, 5, 12), gradient="none"),
    Plan("height and width change places", (1, 3, 3, 6, 10), (3, 10, 6)),
    Plan("as many pixels out as in", (2, 3, 3, 4, 9), (3, 6, 6)),
    Plan("every length is the same", (4, 4, 4, 4, 4), (7, 7, 7)),
]
_LONGEST = 70_000  # pixels: past what 16 bits can index
_LARGE = {  # by the number of spatial axes
    1: [
        Plan("sound, from 48 to 16 kHz", (1, 2, 4_200), (1_400,)),
        Plan("a vocoder's features", (2, 256, 256), (1_024,)),
        Plan("over 2,048 values in and out", (1, 2, 2_100), (4_100,)),
        Plan("over a million values out", (8, 512, 130), (257,), format="channels-last"),
        Plan("over 65,535 planes", (33, 2_048, 2), (3,)),
    ],
    2: [
        Plan("a photo, shrunk for a model", (1, 3, 375, 500), (224, 224), format="channels-last"),
        Plan("a model's input, enlarged", (1, 3, 224, 224), (256, 256)),
        Plan("a decoder's features, doubled", (1, 256, 14, 14), (28, 28), "exact scale", format="channels-last"),
        Plan("over a million values out", (1, 4, 256, 257), (520, 512)),
        Plan("over 65,535 planes", (33, 2_048, 1, 2), (1, 3)),
        Plan("over 2,048 rows in", (1, 2, 2_100, 3), (1_030, 4)),
        Plan("over 4,096 rows out", (1, 2, 257, 3), (4_100, 2), align_corners=True),
        Plan("over 2,048 columns in", (1, 2, 3, 2_100), (4, 1_030), align_corners=True),
        Plan("over 4,096 columns out", (1, 2, 3, 257), (2, 4_100)),
    ],
    3: [
        Plan("a scan, shrunk for a model", (1, 1, 40, 96, 96), (24, 64, 64)),
        Plan("a decoder's features, doubled", (1, 64, 6, 8, 8), (12, 16, 16), "exact scale", format="channels-last"),
        Plan("over a million values out", (1, 2, 30, 50, 60), (64, 90, 96)),
        Plan("over 65,535 planes", (33, 2_048, 1, 1, 2), (1, 1, 3)),
        Plan("over 2,048 slices", (1, 2, 2_100, 2, 3), (2_500, 3, 2)),
        Plan("over 2,048 rows", (1, 2, 2, 2_100, 3), (3, 2_500, 2), align_corners=True),
        Plan("over 2,048 columns", (1, 2, 2, 3, 2_100), (3, 2, 2_500)),
    ],
}
_DYNAMIC = [  # no side is 1 and no two of the first are equal, so the graph that is traced on it admits them all
    PLAIN._replace(reason="the first shape"),
    Plan("other sizes", (3, 5, 6, 17, 33), (4, 26, 10)),
    Plan("twice the size", (2, 4, 3, 8, 16), (6, 16, 32)),
    Plan("half the size", (9, 2, 4, 12, 64), (2, 6, 32)),
    Plan("ties", (2, 3, 4, 14, 12), (6, 46, 74)),
    Plan("the same size", (2, 8, 3, 5, 6), (3, 5, 6)),
    Plan("a square", (2, 3, 5, 5, 5), (8, 8, 8)),
    Plan("40-fold", (2, 3, 2, 2, 129), (3, 85, 3)),
]


def in_axes(plan: Plan, axes: int) -> Plan:
    return plan._replace(shape=(*plan.shape[:2], *plan.shape[-axes:]), size=plan.size[-axes:])


def special(axes: int) -> list[Plan]:
    """An empty batch, and lengths that are equal by chance, which a shortcut may mistake for something else."""
    return [in_axes(plan, axes) for plan in _SPECIAL]


def large(axes: int) -> list[Plan]:
    """No axis is much over 4,000 pixels long on both sides, as a right resize by matrices needs out × in memory."""
    plans = list(_LARGE[axes])
    for k, name in enumerate(AXIS_NAMES[-axes:]):
        long, short = (tuple(n if j == k else 2 for j in range(axes)) for n in (_LONGEST, 33))
        plans.append(Plan(f"a {name} of {_LONGEST:,} in", (1, 1, *long), short))
        plans.append(Plan(f"a {name} of {_LONGEST:,} out", (1, 1, *short), long))
    return plans


def neighbours(axes: int) -> Iterator[tuple[Plan, Plan]]:
    """Two calls that differ in one thing. A cache whose key leaves that thing out answers the second as the first."""
    first = in_axes(PLAIN, axes)
    scaled = first._replace(call="inexact scale")
    yield first, first._replace(reason="after a call with other values", values="hard edges")
    yield first, first._replace(reason="after a call with the other alignment", align_corners=True)
    yield first, first._replace(reason="after a call in the other format", format="channels-last")
    yield first, first._replace(reason="after a call with other strides", view="crop")
    yield first, scaled._replace(reason="after a call with a size in place of the scale")
    yield first._replace(call="exact scale"), scaled._replace(reason="after a call with another scale")
    yield scaled, first._replace(reason="after a call that did not recompute the scale", call="recomputed scale")
    for k in range(len(first.shape)):
        yield first, first._replace(reason="after a call on another shape", shape=_longer(first.shape, k))
    for k in range(axes):
        yield first, first._replace(reason="after a call with another size", size=_longer(first.size, k))
    turned = first._replace(shape=(*first.shape[:2], *first.shape[:1:-1]), size=first.size[::-1])
    yield first, turned._replace(reason="after a call with the axes in the other order")
    # These have shapes of their own, so that the earlier call is the first that a cache sees of them.
    unseen = first._replace(shape=(*first.shape[:-1], 19), size=(*first.size[:-1], 23))
    yield unseen._replace(gradient="inference"), unseen._replace(reason="after a call in inference mode")


def _longer(lengths: tuple[int, ...], axis: int) -> tuple[int, ...]:
    return tuple(n + (k == axis) for k, n in enumerate(lengths))


def to_compile(axes: int, is_main_dtype: bool) -> list[Plan]:
    """Each variant needs a graph of its own, which takes seconds. So there are few, and each meets several shapes."""
    shapes = [in_axes(plan, axes) for plan in _DYNAMIC]
    if not is_main_dtype:
        return shapes
    plans = list(shapes)
    plans += [plan._replace(format="channels-last", reason=f"{plan.reason}, channels-last") for plan in shapes]
    plans += [plan._replace(align_corners=True, reason=f"{plan.reason}, aligned") for plan in shapes]
    plans += [plan._replace(view="crop", reason=f"{plan.reason}, of a crop") for plan in shapes[:3]]
    for plan in shapes[:3]:
        alone = plan._replace(shape=(1, *plan.shape[1:]), gradient="inference")
        plans.append(alone._replace(reason=f"{plan.reason}, for inference on one image"))
    # A scale is a constant of the graph, so these share theirs: 1.5, which leaves a remainder of an odd length.
    for lengths in (5, 7, 9), (9, 13, 5):
        size = tuple(3 * n // 2 for n in lengths)
        plans.append(in_axes(Plan("a scale of 1.5", (2, 3, *lengths), size, "inexact scale"), axes))
    plans.append(in_axes(Plan("one pixel in", (1, 1, 1, 1, 1), (3, 5, 4)), axes))
    plans.append(in_axes(Plan("one pixel out", (2, 3, 4, 7, 5), (1, 1, 1)), axes))
    return plans
