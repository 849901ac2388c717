"""Which of torch's Python functions handle a resize."""

import re
from types import CodeType

_FILES = {"_decomp/decompositions.py": "Python decomposition", "_meta_registrations.py": "Python meta function"}
_RESIZE = re.compile(r"(meta_)?_?(upsample_(nearest|linear|bi|tri|lanczos|inter)|adaptive_avg_pool)")
_WRAPPERS = "_aa_vec", "inter_area2d_vec"  # these are filed as decompositions, but only forward to the kernel's op


def kind_of_handler(code: CodeType) -> str:
    """Empty if the function is none."""
    for file, kind in _FILES.items():
        if code.co_filename.endswith(file) and code.co_argcount and _RESIZE.match(code.co_name):
            return "Python wrapper" if code.co_name.endswith(_WRAPPERS) else kind
    return ""
