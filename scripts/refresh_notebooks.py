"""Execute the notebooks in place (all, or those named), and remake their thumbnails for the README."""

import base64
import io
import sys
from pathlib import Path

from PIL import Image, ImageOps

from resizelab._sharing import notebooks

ROOT = Path(__file__).resolve().parents[1]
# Which picture of each lesson.
SHOWN = {"01": 0, "02": 2, "03": 2, "04": 0, "05": 0, "06": 1, "07": 1, "08": 1, "09": 1, "10": 4}

for path in [Path(name) for name in sys.argv[1:]] or sorted(ROOT.glob("notebooks/*.ipynb")):
    print(path.name, flush=True)
    notebooks.refresh(path)
    if (number := path.name[:2]) in SHOWN:
        outputs = [output.get("data", {}) for cell in notebooks.read(path).cells for output in cell.get("outputs", [])]
        picture = [data["image/png"] for data in outputs if "image/png" in data][SHOWN[number]]
        image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
        ImageOps.pad(image, (440, 200), Image.Resampling.LANCZOS, "white").save(ROOT / f"docs/images/{number}.png")
