"""`resizelab lab`: JupyterLab on the kit's notebooks."""

import os
from pathlib import Path

# Its one file turns the news pop-up off. That is only a default, so a user who has asked for the news still gets it.
_CONFIG = Path(__file__).with_name("jupyter")


def serve(folder: Path, options: list[str]) -> None:
    """Run JupyterLab in this process, until it is shut down. `options` are those of its command line."""
    from jupyterlab.labapp import LabApp

    os.chdir(folder)
    configs = [os.environ.get("JUPYTER_CONFIG_PATH"), str(_CONFIG)]
    os.environ["JUPYTER_CONFIG_PATH"] = os.pathsep.join(filter(None, configs))
    first_page = "--LabApp.default_url=/lab/tree/00_explorer.ipynb"
    in_container = ["--allow-root"] if os.geteuid() == 0 else []  # still behind a token
    LabApp.launch_instance([first_page, *in_container, *options])
