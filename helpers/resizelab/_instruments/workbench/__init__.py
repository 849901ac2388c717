"""A decomposition as a program: `result.steps()` in code, and `workbench` as a view in which to edit and step.

steps.py holds one run's ops and their values. On it stand budget.py with exact.py (each line's part of the error),
changes.py (two runs side by side) and feeding.py (what feeds one pixel). walk.py makes of these the `Report` that the
view shows, with cards.py for the tensors and listing.py for the text. widget.py and js/ are the view itself, and
buttons.py is its link in the explorer.
"""
