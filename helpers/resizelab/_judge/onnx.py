"""The attributes of an ONNX Resize node that does what a fit does."""

from .._causes.fit import Fit
from .._recipes.grids import LONE_PIXEL_AT_ZERO
from .._recipes.recipe import Recipe
from .._recipes.resampling import Resampling
from .._referee.borders import RENORMALISE, REPLICATE
from .._referee.filters import LINEAR, NEAREST, Cubic

# By an alignment's `centred` and `corner_step`.
_GRIDS = {(True, False): "half_pixel", (False, True): "align_corners", (False, False): "asymmetric"}


def onnx_words(fit: Fit) -> str:
    """A sentence that is enough to set the node. Empty unless that node alone gives the output."""
    recipe, nodes = fit.recipe, {_attributes(axis) for axis in fit.recipe.axes}
    if len(nodes) > 1 or "" in nodes or recipe != Recipe(recipe.axes) or fit.bias or fit.arithmetic.any_step:
        return ""
    return f"In ONNX, its Resize node is given sizes, and has {nodes.pop()}."


def _attributes(axis: Resampling) -> str:
    alignment = axis.alignment
    grid = _GRIDS.get((alignment.centred, alignment.corner_step))
    plain = Resampling(axis.n_in, axis.n_out, axis.filter, alignment, axis.border, axis.antialias, axis.scale)
    if not grid or axis != plain or axis.border not in (REPLICATE, RENORMALISE):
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
