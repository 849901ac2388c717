"""Scripts and style sheets. A widget or a page takes one script, so a module is joined here with those it imports."""

import re
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, TypedDict

_IMPORT = re.compile(r'^import \{[^}]*\} from "([^"]+)";\n', re.MULTILINE)


class Embedded(TypedDict):
    """A view as a page holds it. The script has a function `mount(element, data)`, which draws it with no kernel."""

    script: str
    style: str
    data: dict[str, Any]


def js_file(module: str, name: str) -> str:
    """The text of a file, after that of every module that it imports. Top-level names must differ between modules.

    `name` is the path from the Python file `module`, as in `js_file(__file__, "js/bench.js")`.
    """
    texts, needs = {}, {}
    queue = [(Path(module).parent / name).resolve()]
    for file in queue:
        if file not in texts:
            texts[file] = file.read_text("utf-8")
            needs[file] = [(file.parent / path).resolve() for path in _IMPORT.findall(texts[file])]
            queue += needs[file]
    return "\n".join(_IMPORT.sub("", texts[file]) for file in TopologicalSorter(needs).static_order())


STYLE = js_file(__file__, "js/viewer.css")
