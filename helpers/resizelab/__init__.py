"""These resize results differ; which is right, and why?

Only the names in `__init__.pyi` and in `resizelab.teach` are public. Each is imported on first use, so that running and
judging never load a plotting library, and the reference never loads torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
