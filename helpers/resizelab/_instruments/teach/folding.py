"""Keeping a cell's result out of sight until the reader has made a prediction.

It takes two folds. Jupyter opens a collapsed output when its cell is run, so a running cell brings a fold of its own:
a style sheet that hides the outputs after it. Jupyter drops the style sheets of a saved notebook that it does not
trust, so a saved cell is collapsed instead.
"""

from typing import Any

from IPython.display import display

_INVITATION = "Predict first, then click here for the result."
# An error is never hidden. In a rendered page, `rl-folded` is around a collapsed output, and one fold is enough.
_FOLD = f"""<details class="rl-result"><summary>{_INVITATION}</summary></details>
<style>.rl-result > summary {{ cursor: pointer; font-weight: bold; }}
.jp-OutputArea-child:not(.rl-folded *):has(> * > .rl-result:not([open])) ~ :not(:has([data-mime-type$=".stderr"])),
.rl-folded .rl-result {{ display: none !important; }}
.rl-folded:has(.rl-result) > summary::after {{ content: ". {_INVITATION}"; }}</style>"""


def fold() -> None:
    """Hide all that the cell shows from here on, widgets too, behind a line that the reader clicks."""
    display({"text/html": _FOLD, "text/plain": _INVITATION}, raw=True, metadata={"resizelab": "fold"})


def collapse(notebook: Any) -> None:
    """In an executed notebook, turn each `fold` into a collapsed output, whose stand-in is the invitation."""
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if output.get("metadata", {}).get("resizelab") == "fold":
                output.data = {"text/plain": _INVITATION}
                cell.metadata["collapsed"] = True
                cell.metadata.setdefault("jupyter", {})["outputs_hidden"] = True
