"""Five investigations that compiler engineers do by hand, as starting points for the explorer."""

from typing import Any, NamedTuple

import torch


class Preset(NamedTuple):
    source: str  # an expression for the input, which the explorer's copied code repeats
    call: dict[str, Any]
    dynamic: bool = False

    def tensor(self) -> torch.Tensor:
        with torch.device("cpu"):
            return eval(self.source, {"torch": torch})


def _seeded(seed: int) -> str:
    return f"generator=torch.Generator().manual_seed({seed})"


_LAST = ".contiguous(memory_format=torch.channels_last)[0][None]"
PRESETS = {
    "A: 640 channels, scale 1.89": Preset(
        f"torch.rand(3, 640, 32, 32, {_seeded(1234321)})", dict(mode="bicubic", scale_factor=1.89, grad_mode="no_grad")
    ),
    "B: bicubic, corners aligned": Preset(
        f"torch.randint(0, 256, (1, 3, 500, 400), {_seeded(14)}).float()",
        dict(mode="bicubic", size=(225, 224), align_corners=True),
        dynamic=True,
    ),
    "C: assert_close fails": Preset(
        f"torch.arange(3 * 345 * 456).reshape(1, 3, 345, 456).to(torch.uint8).float(){_LAST}",
        dict(mode="bilinear", size=(270, 270)),
    ),
    "D: channels_last after x[0][None]": Preset(
        f"torch.randint(0, 256, (1, 3, 256, 256), {_seeded(0)}).float(){_LAST}", dict(mode="bilinear", size=224)
    ),
    "E: who runs my op": Preset(
        "torch.arange(4 * 3 * 10 * 10).reshape(4, 3, 10, 10).float()",
        dict(mode="bicubic", size=(5, 5), requires_grad=True),
    ),
}
