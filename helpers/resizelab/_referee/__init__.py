"""The arithmetic of a resize, on plain arrays. It imports NumPy and SciPy, and no torch. Start at filters.py."""
