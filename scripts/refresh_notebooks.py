"""Execute the notebooks in place (all, or those named), and remake their thumbnails and the list of their digests."""

import base64
import hashlib
import io
import sys
from pathlib import Path

import nbformat
from PIL import Image, ImageOps

from resizelab._instruments.sharing import notebooks
from resizelab._instruments.sharing.unattended import execute

ROOT = Path(__file__).resolve().parents[1]
# Which picture of each lesson.
SHOWN = {"01": 0, "02": 2, "03": 2, "04": 0, "05": 0, "06": 1, "07": 1, "08": 1, "09": 1, "10": 5, "11": 1}

for path in [Path(name) for name in sys.argv[1:]] or sorted(ROOT.glob("notebooks/*.ipynb")):
    print(path.name, flush=True)
    path.write_bytes(f"{nbformat.writes(execute(path))}\n".encode())
    if (number := path.name[:2]) in SHOWN:
        outputs = [output.get("data", {}) for cell in notebooks.read(path).cells for output in cell.get("outputs", [])]
        picture = [data["image/png"] for data in outputs if "image/png" in data][SHOWN[number]]
        image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
        ImageOps.pad(image, (440, 200), Image.Resampling.LANCZOS, "white").save(ROOT / f"docs/images/{number}.png")

paths = sorted(ROOT.glob("notebooks/*.ipynb"))
notebooks.DIGESTS.write_text("".join(f"{hashlib.sha256(p.read_bytes()).hexdigest()}  {p.name}\n" for p in paths))
