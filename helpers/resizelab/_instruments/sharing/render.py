"""An executed notebook as one HTML file that asks nothing of the network."""

import base64
import html
import mimetypes
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

import ziamath
from jinja2 import DictLoader, pass_context
from markupsafe import Markup
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

from .page import NO_NETWORK, PAGE_TYPE, document, embedded_html

_TEMPLATE = """{% extends 'lab/index.html.j2' %}
{% block html_head_js %}{% endblock %}
{% block jupyter_widgets %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block input_group %}{% if cell.metadata.get('jupyter', {}).get('source_hidden') %}
<details class="rl-folded"><summary>{{ cell.source.split('\\n')[0] | e }}</summary>{{ super() }}</details>
{% else %}{{ super() }}{% endif %}{% endblock %}
{% block output_group %}
{% if cell.metadata.get('collapsed') or cell.metadata.get('jupyter', {}).get('outputs_hidden') %}
<details class="rl-folded"><summary>Output</summary>{{ super() }}</details>
{% else %}{{ super() }}{% endif %}{% endblock %}
"""
_NOTEBOOK_LINK = re.compile(r"\[([^]]*)\]\(([^):]+)\.ipynb(#[^)]*)?\)")
_NEXT = re.compile(r"Next: \[[^]]*\]\([^)]*\)\.?")
_CARD = re.compile(r'<a href="[^"]*">(?:<img [^>]*>)?<br>[^<]*</a>')
_STYLE = """<style>main { max-width: 1100px; margin: auto; }
.jp-InputPrompt, .jp-OutputPrompt { display: none !important; }
.jp-RenderedHTMLCommon .rl table { margin: 4px 0; } .jp-RenderedHTMLCommon .rl pre { margin: 3px 0 3px 16px; }
.jp-OutputArea .jp-RenderedHTMLCommon:has(.rl-page) { display: block; box-sizing: border-box; margin: 0; padding: 2px; }
.jp-RenderedHTMLCommon details { margin-bottom: 0.6em; }
.jp-RenderedHTMLCommon .rl :is(td, th) { text-align: left; } .jp-CodeMirrorEditor .highlight pre { overflow-x: auto; }
.jp-RenderedHTMLCommon pre { font-family: var(--jp-code-font-family); font-size: 13px; word-break: normal; }
.rl-folded > summary { cursor: pointer; margin: 4px 12px; font: 13px var(--jp-code-font-family); color: #555; }
.jp-RenderedHTMLCommon img.rl-math { margin: 0; background: none; }</style>"""
# `Markup.format` escapes what is put in.
_IMAGE = Markup('<img alt="{}" width="{}" style="max-width:100%" src="data:image/png;base64,{}">')
_THUMBNAIL = Markup(
    '<img alt="" src="data:image/png;base64,{}" '
    'style="width:100%;height:190px;object-fit:contain;background:white;border:1px solid #8884">'
)


def typeset(latex: str, inline: bool) -> str:
    """A formula as an image, or as its source if it cannot be typeset."""
    try:
        formula = ziamath.Latex(latex, size=15 if inline else 17, inline=inline)
        data = base64.b64encode(formula.svg().encode()).decode()
        drop = formula.getyofst()
    except Exception:
        return f"<code>{html.escape(latex)}</code>"
    style = f"vertical-align:{drop - 1:.1f}px" if inline else "display:block;margin:0.7em auto"
    return f'<img class="rl-math" alt="{html.escape(latex)}" style="{style}" src="data:image/svg+xml;base64,{data}">'


class _Renderer(IPythonRenderer):
    warn: Callable[[str], None]

    def inline_math(self, body: str) -> str:
        return typeset(body, True)

    def block_math(self, body: str) -> str:
        return typeset(body, False)

    def latex_environment(self, name: str, body: str) -> str:
        bare = name.rstrip("*") == "equation"
        name = {"align": "aligned", "align*": "aligned"}.get(name, name)
        return typeset(body if bare else f"\\begin{{{name}}}{body}\\end{{{name}}}", False)

    def _html_embed_images(self, html: str) -> str:
        # Embedding closes every open tag, which would empty a <details> that wraps Markdown.
        return super()._html_embed_images(html) if "<img" in html else html

    def _src_to_base64(self, src: str) -> str | None:
        """Unlike nbconvert's, it goes outside the notebook's folder. So it takes images only, and no other file."""
        if src.startswith("attachment:"):
            return self._embed_image_or_attachment(src)
        if src.startswith("data:"):
            return None
        address = urlsplit(src)
        file = Path(self.path, unquote(address.path)).resolve()
        kind = mimetypes.guess_type(file)[0] or ""
        if address.netloc or not kind.startswith("image/") or not file.is_file():
            self.warn(f"The page lacks '{src}', which is no image file on this machine.")
            return None
        return f"data:{kind};base64,{base64.b64encode(file.read_bytes()).decode()}"

    def image(self, text: str, url: str, title: str | None = None) -> str:
        remote = re.match(r"(https?:)?//", url)
        return self.link(text or html.escape(url), url, title) if remote else super().image(text, url, title)


class _Exporter(HTMLExporter):
    warn: Callable[[str], None]

    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments = context.get("cell", {}).get("attachments", {})
        path = context["resources"]["metadata"]["path"]
        renderer = _Renderer(escape=False, embed_images=True, attachments=attachments, path=path)
        renderer.warn = self.warn
        return str(MarkdownWithMath(renderer=renderer).render(source))


def to_page(
    notebook: Any, source: Path, siblings: Sequence[Path] = (), warn: Callable[[str], None] = warnings.warn
) -> str:
    """It changes `notebook`. Links to those in `siblings` lead to their pages, and links to others become text."""
    viewers: list[str] = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = _relinked(cell.source, [sibling.name for sibling in siblings])
    for output in _displays(notebook):
        data = output.data
        if PAGE_TYPE in data:  # it is put in after the export, which would reformat it
            output.data = {"text/html": f"<p>resizelab-viewer-{len(viewers)}</p>"}
            viewers.append(embedded_html(data[PAGE_TYPE]))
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
    return re.sub(r"<p>resizelab-viewer-(\d+)</p>", lambda match: viewers[int(match[1])], page)


def _displays(notebook: Any) -> list[Any]:
    return [output for cell in notebook.cells for output in cell.get("outputs", []) if "data" in output]


def _relinked(markdown: str, rendered: list[str]) -> str:
    def link(match: re.Match[str]) -> str:
        words, name, anchor = match.groups("")
        return f"[{words}]({name}.html{anchor})" if unquote(f"{name}.ipynb").removeprefix("./") in rendered else words

    lines = ((line, _NOTEBOOK_LINK.sub(link, line)) for line in markdown.split("\n"))
    # A line that only points to the next notebook is left out, if that has no page.
    return "\n".join(new for old, new in lines if not _NEXT.fullmatch(old) or _NEXT.fullmatch(new))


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
