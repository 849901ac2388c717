"""Execute the notebooks in place (all, or those named), and remake their thumbnails and the list of their digests."""

import base64
import hashlib
import io
import sys
from pathlib import Path

import nbformat
from PIL import Image, ImageOps

from resizelab._instruments.sharing import notebooks
from resizelab._instruments.sharing.files import replacing
from resizelab._instruments.sharing.unattended import execute
from resizelab._instruments.teach.folding import collapse

ROOT = Path(__file__).resolve().parents[1]
# Which picture of each lesson.
SHOWN = {"01": 0, "02": 2, "03": 1, "04": 1, "05": 0, "06": 4, "07": 2, "08": 1}
SHOWN |= {"09": 0, "10": 1, "11": 0, "12": 1, "13": 1, "14": 5, "15": 1}
RELEASED = "# Earlier releases, whose copies users still have. At a release, copy the lines above to here.\n"

for path in [Path(name) for name in sys.argv[1:]] or sorted(ROOT.glob("notebooks/*.ipynb")):
    print(path.name, flush=True)
    executed = execute(path)
    collapse(executed)
    with replacing(path) as file:
        file.write(f"{nbformat.writes(executed)}\n".encode())
    number = path.name[:2]
    if number in SHOWN:
        outputs = [output.get("data", {}) for cell in notebooks.read(path).cells for output in cell.get("outputs", [])]
        picture = [data["image/png"] for data in outputs if "image/png" in data][SHOWN[number]]
        image = Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB")
        ImageOps.pad(image, (440, 200), Image.Resampling.LANCZOS, "white").save(ROOT / f"docs/images/{number}.png")

paths = sorted(ROOT.glob("notebooks/*.ipynb"))
current = "".join(f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths)
notebooks.DIGESTS.write_text(current + RELEASED + notebooks.DIGESTS.read_text().partition(RELEASED)[2])
