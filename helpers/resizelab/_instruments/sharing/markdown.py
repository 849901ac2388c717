"""Markdown as a page shows it: with its formulas typeset, its images inside, and no link that leads nowhere."""

import base64
import functools
import html
import mimetypes
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import ziamath
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath

_NOTEBOOK_LINK = re.compile(r"\[([^]]*)\]\(([^):]+)\.ipynb(#[^)]*)?\)")
_BEST_FIRST = ("image/svg+xml", "image/png")  # of the forms that an attachment may have
_NEXT = re.compile(r"Next: \[[^]]*\]\([^)]*\)\.?")


@functools.cache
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


class PageMarkdown(IPythonRenderer):
    def __init__(self, attachments: dict[str, Any], folder: Path, warn: Callable[[str], None]) -> None:
        super().__init__(escape=False, embed_images=True, attachments=attachments, path=str(folder))
        self.warn = warn

    def render(self, source: str) -> str:
        return str(MarkdownWithMath(renderer=self).render(source))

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

    def image_at(self, src: str) -> dict[str, str]:
        """Its type and its base64, as in an attachment, or nothing.

        Unlike nbconvert, it goes outside the notebook's folder. So it takes images only, and no other file.
        """
        if src.startswith("attachment:"):
            forms = self.attachments.get(unquote(src.removeprefix("attachment:")), {})
            kinds = [kind for kind in (*_BEST_FIRST, *forms) if kind in forms]
            return {kind: forms[kind] for kind in kinds[:1]}
        address = urlsplit(src)
        file = Path(self.path, unquote(address.path))
        kind = mimetypes.guess_type(os.path.realpath(file))[0] or ""
        if address.netloc or not kind.startswith("image/") or not os.path.isfile(file):
            return {}
        return {kind: base64.b64encode(file.read_bytes()).decode()}

    def _embed_image_or_attachment(self, src: str) -> str:
        return self._src_to_base64(src) or src

    def _src_to_base64(self, src: str) -> str | None:
        if src.startswith("data:"):
            return None
        for kind, data in self.image_at(src).items():
            return f"data:{kind};base64,{data}"
        self.warn(f"The page lacks '{src}', which is no image file on this machine.")
        return None

    def image(self, text: str, url: str, title: str | None = None) -> str:
        remote = re.match(r"(https?:)?//", url)
        return self.link(text or html.escape(url), url, title) if remote else super().image(text, url, title)


def relinked(markdown: str, rendered: Sequence[str], suffix: str) -> str:
    """A link to one of the `rendered` notebooks gets this suffix, and a link to any other becomes text."""

    def link(match: re.Match[str]) -> str:
        words, name, anchor = match.groups("")
        return (
            f"[{words}]({name}{suffix}{anchor})" if unquote(f"{name}.ipynb").removeprefix("./") in rendered else words
        )

    lines = ((line, _NOTEBOOK_LINK.sub(link, line)) for line in markdown.split("\n"))
    # A line that only points to the next notebook is left out, if that has no page.
    return "\n".join(new for old, new in lines if not _NEXT.fullmatch(old) or _NEXT.fullmatch(new))
