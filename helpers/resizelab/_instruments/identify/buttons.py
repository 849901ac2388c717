"""What the explorer asks of an output that is uploaded: which resize made it."""

from pathlib import Path

import torch

from ..._views.live.buttons import Answer, UploadQuestion
from .. import markup


def _identified(input: torch.Tensor, output: Path) -> Answer:
    from .identify import identify

    match = identify(input, output, None)
    code = match.calls.get("torch", "")
    return Answer(f"<p>{markup.lines(match.description)}</p>{markup.fold('Its torch code', code)}", code)


BUTTONS = [UploadQuestion("Finding the resize that made", _identified)]
