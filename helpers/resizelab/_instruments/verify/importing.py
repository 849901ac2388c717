"""The function that `resizelab verify` is given."""

import importlib.util
import operator
import sys
from pathlib import Path
from typing import Any


def imported(address: str) -> Any:
    """From FILE.py:FUNCTION. The file is imported as a module of its package, or else with its folder on the path."""
    file, _, name = address.rpartition(":")
    path = Path(file).expanduser().resolve()
    if path.suffix != ".py" or not path.is_file():
        raise ValueError(f"Expected FILE.py:FUNCTION with a file that exists, not {address!r}.")
    root = next(folder for folder in path.parents if not (folder / "__init__.py").exists())
    sys.path.insert(0, str(root))
    try:
        if root == path.parent:
            module_name = f"{path.stem}_to_verify" if path.stem in sys.modules else path.stem
            spec: Any = importlib.util.spec_from_file_location(module_name, path)
            module = sys.modules[module_name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
        else:
            sys.path.append(str(path.parent))  # for a file that imports its neighbours as a script does
            module_name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            module = importlib.import_module(module_name)
            if not path.samefile(str(module.__file__)):
                raise ImportError(f"another {module_name} is imported already")
        return operator.attrgetter(name)(module)
    except (Exception, SystemExit) as error:
        raise ValueError(f"{name!r} cannot be imported from '{path.name}'. {type(error).__name__}: {error}") from None
