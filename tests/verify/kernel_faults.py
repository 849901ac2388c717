"""A right resize in plain torch for every mode, and ways to break it."""

import math

import torch


def filter_weights(distance, mode, antialias):
    if mode != "bicubic":
        return (1 - distance).clamp(min=0)
    a = -0.5 if antialias else -0.75
    inner = (a + 2) * distance**3 - (a + 3) * distance**2 + 1
    outer = a * (distance - 1) * (distance - 2) ** 2
    return torch.where(distance < 1, inner, torch.where(distance < 2, outer, 0))


def axis_weights(n, m, step, mode, align_corners, antialias):
    """The m×n matrix of one axis."""
    i = torch.arange(m, dtype=torch.float64)[:, None]
    j = torch.arange(-2, n + 2)
    if mode == "area":
        weights = ((j + 1) * m > i * n) & (j * m < (i + 1) * n)
    elif mode.startswith("nearest"):
        weights = j == ((i + 0.5 * (mode == "nearest-exact")) * step + 1e-9).floor().clamp(max=n - 1)
    else:
        centre = i * step if align_corners else (i + 0.5) * step - 0.5
        weights = filter_weights((j - centre).abs() / (max(step, 1) if antialias else 1), mode, antialias)
        if antialias:
            weights = weights * (j >= 0) * (j < n)
    folded = torch.zeros(m, n, dtype=torch.float64).index_add(1, j.clamp(0, n - 1), weights.double())
    return folded / folded.sum(1, keepdim=True)


def exact(x, mode, size=None, scale_factor=None, align_corners=None, recompute_scale_factor=None, antialias=False):
    """In float64."""
    y = x.double()
    for k, n in enumerate(x.shape[2:]):
        m = size[k] if size else math.floor(n * scale_factor[k])
        step = n / m if size or recompute_scale_factor else 1 / scale_factor[k]
        if align_corners:
            step = (n - 1) / max(m - 1, 1) * (m > 1)
        weights = axis_weights(n, m, step, mode, align_corners, antialias).to(x.device)
        y = (y.movedim(2 + k, -1) @ weights.T).movedim(-1, 2 + k)
    return y


def stored(y, x):
    return (y if x.is_floating_point() else y.round().clamp(0, 255)).to(x.dtype).contiguous()


def right(x, **call):
    return stored(exact(x, **call), x)


def with_backward(forward, backward):
    """`backward` takes the output's gradient, the input and the call's keywords."""

    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, call):
            ctx.x, ctx.call = x.detach(), call
            return forward(x, **call)

        @staticmethod
        def backward(ctx, g):
            return backward(g, ctx.x, **ctx.call), None

    return lambda x, **call: Function.apply(x, call)


@torch.enable_grad()
def right_backward(g, x, **call):
    x = x.detach().requires_grad_()
    return torch.autograd.grad(right(x, **call), x, g)[0]


def as_if_contiguous(x):
    return x.as_strided(x.shape, x.new_empty(x.shape).stride()) if 0 not in x.stride() else x


def two_items_at_most(x, **call):
    return right(x[torch.arange(len(x)).clamp(max=1)], **call)


def drops_its_last_block(x, **call):
    y = right(x, **call)
    return y * (torch.arange(y.numel()).view(y.shape) < (y.numel() // 512 * 512 or y.numel()))


def truncates(x, **call):
    return exact(x, **call).to(x.dtype)


def sums_in_half(x, **call):
    return right((x * 8).clamp(-65504, 65504) / 8, **call)


def adds_an_epsilon(x, **call):
    return stored(exact(x, **call) + 1e-7, x)


def takes_corners_by_default(x, align_corners=True, **call):
    return right(x, align_corners=align_corners, **call)


def uses_its_input_as_scratch(x, **call):
    y = right(x, **call)
    x.data.zero_()
    return y


def fails_on_one_row(x, **call):
    return right(x, **call) + 0 * x[0, 0, 1, 0].detach()


backward_ignores_strides = with_backward(right, lambda g, x, **call: right_backward(as_if_contiguous(g), x, **call))
