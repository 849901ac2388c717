"""Figures, exercises and listings for lessons."""
