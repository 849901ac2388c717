"""The progress bar of an instrument that makes many runs."""

import contextlib
from collections.abc import Callable, Iterator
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


@contextlib.contextmanager
def progress_line(title: str, is_shown: bool = True) -> Iterator[Callable[[str], None]]:
    """For work of unknown length: a function that takes a few words on how far it is."""
    with progress_bar(0, is_shown) as bar:
        bar.bar_format = "{desc} {elapsed}"
        bar.set_description_str(f"{title}…")
        yield lambda words: bar.set_description_str(f"{title}: {words}…")
