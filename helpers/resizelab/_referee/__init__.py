"""The referee: what a resize should give, and how far rounding may leave that. It needs no torch, and knows no fault.

Read `definition.py`, `reference.py`, `bound.py` and `problem.py`, in that order.
"""
