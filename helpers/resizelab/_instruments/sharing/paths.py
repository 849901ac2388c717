"""Keeping the paths in a user's configs out of what is meant to be public."""

import re
from dataclasses import replace
from typing import Any

from ..._runners.runner import Settings
from ..._torch.state import Setting, text_of

_PATH = "<path>"  # no literal, so a script only names the setting
_NAMES_A_PATH = re.compile(r"(?<![a-z])(dirs?|directory|paths?|files?|filename|folder|root|cxx)(?![a-z])")


def public_text(name: str, text: Any) -> Any:
    """The text of a setting's value, or of any other entry of an environment. A relative path shows only by name."""
    has_string = isinstance(text, str) and re.search("['\"]", text)
    is_path = has_string and (re.search(r"[/\\~]", text) or _NAMES_A_PATH.search(name))
    return _PATH if is_path and "config." in name else text


def without_paths(settings: Settings) -> Settings:
    changed = tuple(Setting(name, public_text(name, text)) for name, text, _ in settings.conditions.settings)
    options = {
        name: object() if public_text(f"config.{name}", text_of(value)) == _PATH else value  # no literal, so a blank
        for name, value in settings.compiler.options.items()
    }
    settings = replace(settings, conditions=replace(settings.conditions, settings=changed))
    return settings.with_compiler(replace(settings.compiler, options=options))
