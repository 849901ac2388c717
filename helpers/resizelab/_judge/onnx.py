"""The attributes of an ONNX Resize node that does what a recipe's axes do."""

from .._recipes.grids import LONE_PIXEL_AT_ZERO
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee.borders import RENORMALISE, REPLICATE
from .._referee.filters import LINEAR, NEAREST, Cubic

# By an alignment's `centred` and `corner_step`.
_GRIDS = {(True, False): "half_pixel", (False, True): "align_corners", (False, False): "asymmetric"}


def onnx_words(recipe: Recipe) -> str:
    """A sentence that is enough to set the node. Empty if no node does the same."""
    nodes = {_attributes(axis) for axis in recipe.axes}
    if len(nodes) > 1 or "" in nodes:
        return ""
    return f"In ONNX, its Resize node is given sizes, and has {nodes.pop()}."


def _attributes(axis: Resampling) -> str:
    alignment = axis.alignment
    grid = _GRIDS.get((alignment.centred, alignment.corner_step))
    is_plain = axis.stretch == 1 and axis.stepping == "size" and not (axis.shift or axis.blurred or axis.weights)
    if not (grid and is_plain) or axis.nudges or axis.coarse or axis.border not in (REPLICATE, RENORMALISE):
        return ""
    grid = f"coordinate_transformation_mode={'pytorch_half_pixel' if alignment == LONE_PIXEL_AT_ZERO else grid}"
    if axis.filter == NEAREST:
        return f"mode=nearest, {grid}, nearest_mode={'floor' if alignment.floors else 'round_prefer_ceil'}"
    if isinstance(axis.filter, Cubic):
        mode = f"cubic, cubic_coeff_a={axis.filter.coefficient:.15g}"
    elif axis.filter == LINEAR:
        mode = "linear"
    else:
        return ""
    if axis.antialias and alignment.corner_step:  # ONNX widens its filter by in/out, whatever the step
        return ""
    return f"mode={mode}, {grid}, antialias={axis.antialias:d}, exclude_outside={axis.border == RENORMALISE:d}"
