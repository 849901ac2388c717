"""The progress bar of an instrument that makes many runs."""

import contextlib
from collections.abc import Iterator
from typing import Any


@contextlib.contextmanager
def progress_bar(runs: int, is_shown: bool) -> Iterator[Any]:
    """In a notebook its output is emptied at the end, or the saved file would hold a widget that cannot load."""
    from tqdm import auto

    is_widget = is_shown and auto.notebook_tqdm is not auto.std_tqdm
    with auto.tqdm(
        total=runs, unit="run", disable=not is_shown, leave=False, **({"display": False} if is_widget else {})
    ) as bar:
        if not is_widget:
            yield bar
            return
        from IPython.display import display

        output = display(bar.container, display_id=True)
        try:
            yield bar
        finally:
            output.update({"text/plain": ""}, raw=True)
