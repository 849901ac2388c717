"""An executed notebook as one HTML file that asks nothing of the network."""

import base64
import html
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jinja2 import DictLoader, pass_context
from markupsafe import Markup
from nbconvert import HTMLExporter

from ..._views.assets import Embedded
from .download import for_download
from .markdown import PageMarkdown, relinked
from .page import MOST_BYTES, NO_NETWORK, PAGE_TYPE, document, embedded_html, size_of

_TEMPLATE = """{% extends 'lab/index.html.j2' %}
{% block html_head_js %}{% endblock %}
{% block jupyter_widgets %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block notebook_css %}{{ super() }}
{{ resources.include_css("static/theme-dark.css")
   | replace('<style', '<style media="screen and (prefers-color-scheme: dark)"', 1) }}
{% endblock %}
{% block input_group %}{% if cell.metadata.get('jupyter', {}).get('source_hidden') %}
<details class="rl-folded"><summary>{{ cell.source.split('\\n')[0] | e }}</summary>{{ super() }}</details>
{% else %}{{ super() }}{% endif %}{% endblock %}
{% block output_group %}
{% if cell.metadata.get('collapsed') or cell.metadata.get('jupyter', {}).get('outputs_hidden') %}
<details class="rl-folded"><summary>Output</summary>{{ super() }}</details>
{% else %}{{ super() }}{% endif %}{% endblock %}
"""
_CARD = re.compile(r'<a href="[^"]*">(?:<img [^>]*>)?<br>[^<]*</a>')
_STYLE = """<style>main { max-width: 1100px; margin: auto; }
.jp-InputPrompt, .jp-OutputPrompt { display: none !important; }
.jp-RenderedHTMLCommon .rl table { margin: 4px 0; } .jp-RenderedHTMLCommon .rl pre { margin: 3px 0 3px 16px; }
.jp-OutputArea .jp-RenderedHTMLCommon:has(.rl-page) { display: block; box-sizing: border-box; margin: 0; padding: 2px; }
.jp-RenderedHTMLCommon details { margin-bottom: 0.6em; }
.jp-RenderedHTMLCommon .rl :is(td, th) { text-align: left; } .jp-CodeMirrorEditor .highlight pre { overflow-x: auto; }
.jp-RenderedHTMLCommon pre { font-family: var(--jp-code-font-family); font-size: 13px; word-break: normal; }
.rl-folded > summary { cursor: pointer; margin: 4px 12px; font: 13px var(--jp-code-font-family); }
.rl-folded > summary { color: var(--jp-ui-font-color2); }
.rl-download { margin: 0 12px; text-align: right; font: 13px var(--jp-ui-font-family); }
.rl-download a { color: var(--jp-content-link-color); }
.jp-RenderedHTMLCommon img.rl-math { margin: 0; background: none; }
@media screen and (prefers-color-scheme: dark) {
  :root { color-scheme: dark; } img.rl-math { filter: invert(1); } .jp-RenderedHTMLCommon img { background: white; }
}</style>"""
# `Markup.format` escapes what is put in.
_IMAGE = Markup('<img alt="{}" width="{}" style="max-width:100%" src="data:image/png;base64,{}">')
_DOWNLOAD = Markup(
    '<p class="rl-download"><a download="{}" href="data:application/x-ipynb+json;base64,{}" '
    'title="Its text and code, to run in JupyterLab">Download the notebook</a></p>'
)
_THUMBNAIL = Markup(
    '<img alt="" src="data:image/png;base64,{}" '
    'style="width:100%;height:190px;object-fit:contain;background:white;border:1px solid #8884">'
)


class _Exporter(HTMLExporter):
    warn: Callable[[str], None]

    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context.get("cell", {}).get("attachments", {})
        return PageMarkdown(attachments, Path(context["resources"]["metadata"]["path"]), self.warn).render(source)


def to_page(
    notebook: Any, source: Path, siblings: Sequence[Path] = (), warn: Callable[[str], None] = warnings.warn
) -> str:
    """It changes `notebook`. Links to those in `siblings` lead to their pages, and links to others become text."""
    rendered = [sibling.name for sibling in siblings]
    download = base64.b64encode(for_download(notebook, source.parent, rendered).encode(errors="replace")).decode()
    viewers: list[list[Embedded]] = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = relinked(cell.source, rendered, ".html")
    for output in _displays(notebook):
        data = output.data
        if PAGE_TYPE in data:  # it is put in after the export, which would reformat it
            output.data = {"text/html": f"<p>resizelab-viewer-{len(viewers)}</p>"}
            viewers.append(data[PAGE_TYPE])
        elif "image/png" in data and "text/html" not in data:  # the template gives it no alt text
            width = output.metadata.get("image/png", {}).get("width", "")
            output.data = {"text/html": _IMAGE.format(data.get("text/plain", ""), width, data["image/png"])}
        elif "text/latex" in data:  # it may be text with formulas in it, as Markdown is
            data.setdefault("text/markdown", data.pop("text/latex").replace("\\displaystyle ", ""))
    exporter = _Exporter(extra_loaders=[DictLoader({"offline": _TEMPLATE})], template_file="offline")
    exporter.warn = lambda words: warn(f"'{source}': {words}")
    resources = {"metadata": {"name": _title(notebook, source), "path": str(source.parent)}}
    page, _ = exporter.from_notebook_node(notebook, resources)
    page = page.replace("<head>", f"<head>{NO_NETWORK}", 1).replace("</head>", f"{_STYLE}</head>", 1)
    page = page.replace("<main>", f"<main>{_DOWNLOAD.format(source.name, download)}", 1)
    chosen = _finest_that_fit(viewers, MOST_BYTES - len(page.encode(errors="replace")))
    return re.sub(r"<p>resizelab-viewer-(\d+)</p>", lambda match: embedded_html(chosen[int(match[1])]), page)


def _finest_that_fit(viewers: list[list[Embedded]], room: int) -> list[Embedded]:
    """Each viewer comes at one detail or more, from the finest. The largest gives way, until all fit or none can."""
    left = [[(size_of(form), form) for form in forms] for forms in viewers]
    while sum(forms[0][0] for forms in left) >= room and (yielding := [forms for forms in left if forms[1:]]):
        del max(yielding, key=lambda forms: forms[0][0])[0]
    return [forms[0][1] for forms in left]


def _displays(notebook: Any) -> list[Any]:
    return [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]


def _title(notebook: Any, source: Path) -> str:
    headings = (re.search(r"^# (.+)", cell.source, re.M) for cell in notebook.cells if cell.cell_type == "markdown")
    return next((heading[1] for heading in headings if heading), source.stem)


def index_card(notebook: Any, source: Path, address: str) -> str:
    """A link to a notebook's page, with its first picture and its title."""
    pictures = (_THUMBNAIL.format(o.data["image/png"]) for o in _displays(notebook) if "image/png" in o.data)
    return f'<a href="{quote(address)}">{next(pictures, "")}<br>{html.escape(_title(notebook, source))}</a>'


def is_an_index(path: Path) -> bool:
    """Whether this file is just as `index_page` made it, and so may be replaced."""
    page = path.read_text("utf-8", errors="replace")
    return page == index_page(_CARD.findall(page))


def index_page(cards: list[str]) -> str:
    grid = "display:grid;gap:24px;grid-template-columns:repeat(auto-fill,minmax(300px,1fr))"
    heading = "<h1>resizelab: these resize results differ; which is right, and why?</h1>"
    return document("resizelab", f'{heading}<div style="{grid}">{"".join(cards)}</div>')
