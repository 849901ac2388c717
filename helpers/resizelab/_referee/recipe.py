from .definition import AXIS_NAMES as AXIS_NAMES
from .definition import Axis as Axis
from .definition import simplest_between as simplest_between
