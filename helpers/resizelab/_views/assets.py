"""The scripts and style sheets in js/. A widget or page takes one script, so modules are joined here, unchanged."""

import re
from graphlib import TopologicalSorter
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def asset(*names: str) -> str:
    """Each file's text, after that of every module that it imports. Top-level names must differ between modules."""
    texts, needs, queue = {}, {}, list(names)
    for file in queue:
        if file not in texts:
            texts[file] = next(_PACKAGE.rglob(file)).read_text("utf-8")
            needs[file] = _IMPORT.findall(texts[file])
            queue += needs[file]
    return "\n".join(_IMPORT.sub("", texts[file]) for file in TopologicalSorter(needs).static_order())
