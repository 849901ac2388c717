"""The notebook that a page offers for download."""

import base64
import io
import re

import nbformat
import pytest
from nbformat import v4
from PIL import Image

import jupyterlab_driver as driver
from resizelab._cli import main
from resizelab._instruments.sharing.render import to_page


def png(width):
    Image.new("RGB", (width, 5)).save(file := io.BytesIO(), "png")
    return base64.b64encode(file.getvalue()).decode()


def offered(cells, source, siblings=(), **metadata):
    page = to_page(v4.new_notebook(cells=cells, metadata=metadata), source, siblings, warn=lambda _: None)
    text = base64.b64decode(re.search(r'download="[^"]*" href="data:[^,]*,([^"]*)"', page)[1]).decode()
    nbformat.validate(notebook := nbformat.reads(text, 4))
    return text, notebook


def test_it_holds_nothing_that_the_page_hides(tmp_path):
    (tmp_path / "SECRET").mkdir()
    (tmp_path / "SECRET/a (1).png").write_bytes(base64.b64decode(png(7)))
    removed = {"transient": {"remove_source": True}}
    output = v4.new_output("display_data", {"text/html": "shown", "text/plain": "SECRET"}, metadata={"a": "SECRET"})
    folded = {"collapsed": True, "jupyter": {"source_hidden": True}, "tags": ["raises-exception"]}
    private = {"resizelab": {"edit": {"source": "SECRET"}}, "execution": {"by": "SECRET"}}
    attachments = {"SECRET.png": {"image/png": png(8), "text/plain": "SECRET"}, "unused": {"image/png": png(9)}}
    images = f"![a](SECRET/a%20(1).png) <img src='{tmp_path}/SECRET/a (1).png'> ![b](attachment:SECRET.png) ![c][d]"
    cells = [
        v4.new_code_cell("x = 1", id="SECRET", outputs=[output], metadata=folded | private),
        v4.new_code_cell("password = 'SECRET'", metadata=removed),
        v4.new_markdown_cell("SECRET", metadata=removed),
        v4.new_raw_cell("SECRET", metadata={"raw_mimetype": "text/latex"}),
        v4.new_raw_cell("raw<!-- SECRET -->"),
        v4.new_markdown_cell("`<!--` a <!-- SECRET --> b\n\n<!-- SECRET\n\nSECRET --> *c*\n\n[//]: # 'SECRET'\n"),
        v4.new_markdown_cell(f"{images}\n\n[d]: <SECRET/a (1).png>", attachments=attachments),
        v4.new_markdown_cell("[one](SECRET/notes.ipynb) and [two](two.ipynb#top)\n\nNext: [SECRET](three.ipynb)"),
    ]
    kernel = {"name": "SECRET", "display_name": "SECRET"}
    text, notebook = offered(cells, tmp_path / "a.ipynb", [tmp_path / "two.ipynb"], kernelspec=kernel, **private)
    assert "SECRET" not in text and str(tmp_path) not in text and png(9) not in text
    code, hidden, raw, words, pictures, links = notebook.cells
    assert (code.source, code.metadata, code.outputs) == ("x = 1", folded, [])
    assert "hidden" in hidden.source and raw.source == "raw" and words.source.startswith("`<!--` a  b")
    assert [image["image/png"] for image in pictures.attachments.values()] == [png(7), png(7), png(8), png(7)]
    assert links.source.strip() == "one and [two](two.ipynb#top)"


def test_what_the_page_shows_in_a_listing_stays(tmp_path):
    (tmp_path / "a.png").write_bytes(base64.b64decode(png(7)))
    shown = "`<!-- a -->` [a link][b], $[x]: y$\n\n```html\n<!-- c -->\n![](a.png)\n```\n\n    [d]: e\n\n[b]: a.png"
    _, notebook = offered([v4.new_markdown_cell(shown), v4.new_code_cell("'<!-- f -->'")], tmp_path / "a.ipynb")
    assert [cell.source for cell in notebook.cells] == [shown, "'<!-- f -->'"]
    assert "attachments" not in notebook.cells[0]


@pytest.mark.slow
def test_a_click_downloads_it_and_it_opens_and_runs_in_jupyterlab(browser, lab, tmp_path):
    (tmp_path / "a.png").write_bytes(base64.b64decode(png(7)))
    cells = [v4.new_markdown_cell("![a picture](a.png)"), v4.new_code_cell("print(6 * 7)")]
    nbformat.write(v4.new_notebook(cells=cells), source := tmp_path / "a & <b>'é.ipynb")
    assert main(["render", str(source)]) == 0
    page = browser.new_page()
    page.goto(source.with_suffix(".html").as_uri())
    link = page.get_by_role("link", name="Download the notebook")
    assert link.get_attribute("download") == source.name
    with page.expect_download() as download:
        link.click()
    download.value.save_as(lab.folder / "downloaded.ipynb")
    page.close()
    page = lab.open("downloaded.ipynb")
    driver.expect(page.get_by_alt_text("a picture")).to_have_js_property("naturalWidth", 7)
    driver.run_cell(page, 1)
    driver.expect(page.locator(".jp-OutputArea-output")).to_have_text("42")
    driver.leave(page)
