"""Bilinear and bicubic resizes, with and without antialias, as decompositions that Inductor makes fast.

Each has the signature of its ATen op, and is meant for `torch.compile`. Op by op it is right, but slow.
A resize is separable: one pass can take the height, and another the width. Three things make that pay
on a CPU. The taps are stored, so the hot loops only load and multiply. A pass blends whole rows, which
load as vectors, so the image is transposed for the width. And the backward needs no scatter.
"""

import math
from typing import NamedTuple

import torch
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import statically_known_true as known  # it adds no guard

DEEP = 8  # so many channels, side by side in memory, fill enough of a vector


def bilinear(input, output_size, align_corners, scales_h=None, scales_w=None):
    """`aten.upsample_bilinear2d`."""
    return _resize(input, output_size, align_corners, (scales_h, scales_w), cubic=False, antialias=False)


def bicubic(input, output_size, align_corners, scales_h=None, scales_w=None):
    """`aten.upsample_bicubic2d`."""
    return _resize(input, output_size, align_corners, (scales_h, scales_w), cubic=True, antialias=False)


def bilinear_aa(input, output_size, align_corners, scales_h=None, scales_w=None):
    """`aten._upsample_bilinear2d_aa`."""
    return _resize(input, output_size, align_corners, (scales_h, scales_w), cubic=False, antialias=True)


def bicubic_aa(input, output_size, align_corners, scales_h=None, scales_w=None):
    """`aten._upsample_bicubic2d_aa`."""
    return _resize(input, output_size, align_corners, (scales_h, scales_w), cubic=True, antialias=True)


class Axis(NamedTuple):
    """Output i blends the inputs that lie within `radius` of `step * (i + offset) - offset`."""

    n_in: int
    n_out: int
    step: float
    offset: float
    radius: float
    cubic: bool
    antialias: bool


class Taps(NamedTuple):
    """What each result of a pass reads. Both tensors are taps × results."""

    indices: torch.Tensor
    weights: torch.Tensor
    is_padded: bool  # with taps of weight 0 that eager does not read, and that must not spread a NaN


def _resize(input, output_size, align_corners, scales, cubic, antialias):
    _refuse_as_eager(input, output_size, antialias)
    axes = []
    for n_in, n_out, scale in zip(input.shape[2:], output_size, scales, strict=True):
        step = 1 / scale if scale else n_in / n_out
        if align_corners:
            step = (n_in - 1) / (n_out - 1) if n_out > 1 else 0.0
        # Eager's antialias keeps the offset. At a width of 1 it is unusable, so the definition holds.
        offset = 0.0 if align_corners and (not antialias or output_size[1] == 1) else 0.5
        radius = (2 if cubic else 1) * (torch.sym_max(step, 1.0) if antialias else 1)
        axes.append(Axis(n_in, n_out, step, offset, radius, cubic, antialias))
    resize = Resize.apply if input.requires_grad else Resize.forward
    return resize(input, *axes, suggest_memory_format(input))


def _refuse_as_eager(input, output_size, antialias):
    torch._check(input.dim() == 4 and len(output_size) == 2, lambda: "Expected a 4-D input and 2 sizes")
    for size in (*input.shape[1:], *output_size):
        torch._check(size > 0, lambda: "Only the batch may be empty")
    dtypes = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
    if input.device.type == "cpu":
        dtypes = [torch.uint8, *(dtypes[:2] if antialias else dtypes)]
    if input.dtype not in dtypes:
        raise NotImplementedError(f"This resize is not implemented for {input.dtype}")


class Resize(torch.autograd.Function):
    """Autograd would turn each gather into a scatter. The transposed matrix is a gather too."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x, height, width, memory_format):
        return _two_passes(
            x, _taps(height, x), _taps(width, x), height.n_out < height.n_in, memory_format
        )

    @staticmethod
    def setup_context(context, inputs, output):
        context.arguments = inputs[1:]

    @staticmethod
    def backward(context, grad):
        height, width, memory_format = context.arguments
        tables = _transposed_taps(height, grad), _transposed_taps(width, grad)
        return _two_passes(grad, *tables, height.n_out >= height.n_in, memory_format), None, None, None


def _taps(axis, like):
    """The inputs that each output reads. Beyond the border that is its pixel, or with antialias none."""
    centres = axis.step * (_arange(axis.n_out, like) + axis.offset) - axis.offset
    first = (centres - axis.radius).floor() + 1
    first = first.clamp(min=0) if axis.antialias else first
    inputs = first + _arange(math.ceil(2 * axis.radius), like)[:, None]
    distance = (inputs - centres).abs() / axis.radius
    weights = _cubic(2 * distance, -0.5 if axis.antialias else -0.75) if axis.cubic else 1 - distance
    if axis.antialias:
        weights = torch.where((distance < 1) & (inputs < axis.n_in), weights, 0)
        weights = weights / weights.sum(0)
    indices = inputs.long().clamp(0, axis.n_in - 1)
    return Taps(_stored(indices), _stored(weights), axis.antialias or known(axis.n_in == axis.n_out))


def _transposed_taps(axis, like):
    """The outputs that read each input."""
    inputs = _arange(axis.n_in, like)
    first, count = torch.zeros_like(inputs), axis.n_out  # with a step of 0, all outputs read the same
    if axis.step > 0:
        first = ((inputs - axis.radius + axis.offset) / axis.step - axis.offset).floor() + 1
        count = torch.sym_max(math.ceil(2 * axis.radius / axis.step), 2)  # 1 would need its own graph
    outputs = (first.clamp(min=0) + _arange(count, like)[:, None]).long()
    inside = outputs.clamp(max=axis.n_out - 1)
    read, weights, _ = _taps(axis, like)
    tap = torch.arange(read.shape[0], device=like.device)[:, None, None]  # several may read the border
    if axis.antialias:  # there are many taps, and only one can read this input
        tap = (inputs.long() - read[0, inside]).clamp(0, read.shape[0] - 1)[None]
    weights = torch.where((read[tap, inside] == inputs) & (outputs == inside), weights[tap, inside], 0)
    return Taps(_stored(inside), _stored(weights.sum(0)), True)


def _cubic(x, a):
    """Keys's cubic, for x from 0 to 2."""
    near = ((a + 2) * x - (a + 3)) * x * x + 1
    far = a * (x - 1) * (x - 2) * (x - 2)
    return torch.where(x < 1, near, far)


def _two_passes(input, vertical, horizontal, shrinks, memory_format):
    """Meanwhile an image is planes × height × width × depth. Only channels_last has a depth above 1."""
    is_last = memory_format == torch.channels_last
    x = input.permute(0, 2, 3, 1) if is_last else input.flatten(0, 1).unsqueeze(-1)
    _, height, width, depth = x.shape
    (taps_h, out_h), (taps_w, out_w) = vertical.indices.shape, horizontal.indices.shape
    # One pass loads every pair of taps, a whole depth at once. Two store an image in between.
    loads = taps_h * taps_w * out_h * out_w
    between = torch.sym_min(height, out_h) * width * torch.sym_min(depth, DEEP)
    is_light = known(taps_h * taps_w <= 4) and (depth >= DEEP or known(taps_w * out_w <= width))
    if input.dtype == torch.uint8:  # as eager does it: the width first, and bytes between the passes
        x = _stored(_to_bytes(_resize_width(x, horizontal)))
        x = _to_bytes(_blend(x, vertical, 1))
    elif is_light or known(2 * loads <= between):  # with nothing stored, Inductor fuses the passes
        x = _blend(_blend(x, vertical, 1), horizontal, 2)
    elif shrinks:  # the width costs more, so it gets the smaller height
        x = _resize_width(_stored(_blend(x, vertical, 1)), horizontal)
    else:
        x = _blend(_stored(_resize_width(x, horizontal)), vertical, 1)
    y = x.permute(0, 3, 1, 2) if is_last else x.reshape(*input.shape[:2], out_h, out_w)
    return y.to(input.dtype).clone(memory_format=memory_format)


def _resize_width(x, taps):
    """Transposed, unless the image is deep, or too few taps read its columns to pay for that."""
    _, _, width, depth = x.shape
    if depth >= DEEP or known(taps.indices.numel() <= width):
        return _blend(x, taps, 2)
    columns = _stored(x.flatten(2).mT).unflatten(1, (width, depth))
    columns = _stored(_blend(columns, taps, 1))
    return _stored(columns.flatten(1, 2).mT).unflatten(2, (-1, depth))


def _blend(x, taps, dim):
    weights = taps.weights.view(*taps.weights.shape, *[1] * (3 - dim))
    terms = torch.ops.aten._unsafe_index(x, [None] * dim + [taps.indices]) * weights
    if taps.is_padded:
        terms = torch.where(weights == 0, 0, terms)
    return terms.sum(dim)


def _stored(x):
    """Make Inductor keep x in memory. Else it works x out again at each use."""
    x = x.contiguous()
    return x.as_strided(x.shape, x.stride())


def _to_bytes(x):
    return (x + 0.5).clamp(0, 255).to(torch.uint8)


def _arange(count, like):
    """In the type of the arithmetic, which is float32 or wider."""
    return torch.arange(count, device=like.device).to(torch.promote_types(like.dtype, torch.float32))
