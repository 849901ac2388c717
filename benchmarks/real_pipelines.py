"""Port the real transforms of torchvision, timm, kornia and Hugging Face, and check each port on five other photos.

It needs those packages and scikit-image, which the kit does not: run it in an environment of its own.
"""

import sys
from collections.abc import Callable
from typing import Any

import kornia
import numpy as np
import skimage.data
import timm.data
import torch
import torchvision
import transformers
from PIL import Image

import resizelab as rl

HUB = {"ViT": "google/vit-base-patch16-224", "DINOv2": "facebook/dinov2-small", "DETR": "facebook/detr-resnet-50"}


def processor(name: str) -> Callable[[Image.Image], Any]:
    """With a model's own settings, or for CLIP and SAM with the defaults of their class."""
    if name in HUB:
        made = transformers.AutoImageProcessor.from_pretrained(HUB[name])
    else:
        made = {"CLIP": transformers.CLIPImageProcessor, "SAM": transformers.SamImageProcessor}[name]()
    return lambda image: made(image, return_tensors="pt")


def by_kornia(image: Image.Image) -> torch.Tensor:
    return kornia.geometry.resize(torchvision.transforms.functional.to_tensor(image), (224, 224), antialias=True)


def pipeline(name: str) -> Callable[[Image.Image], Any]:
    if name == "torchvision":
        return torchvision.models.ResNet50_Weights.IMAGENET1K_V2.transforms()
    if name == "timm":
        config = timm.models.get_pretrained_cfg("resnet18.a1_in1k").to_dict()
        return timm.data.create_transform(**timm.data.resolve_data_config(config))
    return by_kornia if name == "kornia" else processor(name)


def photos() -> list[Image.Image]:
    """Square, wide, tall, long and thin, and smaller than any output."""
    data = skimage.data
    arrays = data.astronaut(), data.coffee(), np.rot90(data.chelsea()), data.rocket()[140:331], data.coffee()[::3, ::3]
    return [Image.fromarray(np.ascontiguousarray(array)) for array in arrays]


def levels_off(resize: Callable[..., Any], function: Callable[..., Any], photo: Image.Image) -> str:
    """The port's largest error, in levels of 255."""

    def output(image: Image.Image) -> torch.Tensor:
        y = function(image)
        return y[None] if isinstance(y, torch.Tensor) else y["pixel_values"]

    try:
        ours = resize(rl.load_image(photo))
    except ValueError:
        return "refuses"
    white, black = (output(Image.new("RGB", (64, 64), colour))[0, :, :1, :1] for colour in ("white", "black"))
    theirs = output(photo)
    return f"{(255 * (ours - theirs) / (white - black)).abs().max():.1f}" if ours.shape == theirs.shape else "SHAPE"


if __name__ == "__main__":
    given = Image.fromarray(rl.pattern("photo")[0].permute(1, 2, 0).byte().numpy())
    print(*(f"{module.__name__} {module.__version__}" for module in (torch, torchvision, timm, transformers, kornia)))
    print("| Pipeline | " + " | ".join(f"{photo.height}×{photo.width}" for photo in photos()) + " |")
    for name in sys.argv[1:] or ["torchvision", "timm", "ViT", "DINOv2", "CLIP", "DETR", "SAM", "kornia"]:
        match = rl.identify(given, function := pipeline(name))
        print(match.description, file=sys.stderr)
        if match.found:
            exec(match.calls["torch"], scope := {})
            print(f"| {name} |", " | ".join(levels_off(scope["resize"], function, photo) for photo in photos()), "|")
