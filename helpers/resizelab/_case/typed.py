"""Sizes and scales as people type them."""

import math
import re
import unicodedata


def _numbers(text: str, what: str, example: str) -> list[str]:
    cleaned = unicodedata.normalize("NFKC", text).strip().strip("\"'").strip().replace("−", "-")
    cleaned = re.sub(r"^(?:torch\.Size)?[(\[]+(.*?),?\s*[)\]]+$", r"\1", cleaned).strip()
    if not cleaned:
        raise ValueError(f"The {what} is empty. Type something like {example}.")
    return re.split(r"\s*[xX×✕*,;]\s*|\s+", cleaned)


def parse_size(text: str, what: str = "size") -> int | tuple[int, ...]:
    """`224`, `225x224`, `225 × 224` or `(225, 224)`: height first."""
    if thousands := re.fullmatch(r"\s*(\d{1,2}),(\d{3})\s*", text):
        high, low = thousands.groups()
        raise ValueError(f"The {what} {text.strip()!r} is ambiguous. Type {high}{low} for one number, or {high}x{low}.")
    parts = _numbers(re.sub(r"(?<=\d)\s*px", "", text), what, "224 or 225x224")
    if not all(re.fullmatch(r"[+-]?[0-9]{1,18}", part) for part in parts):
        raise ValueError(f"The {what} {text!r} is not in whole pixels. Type 224, or height×width as in 225x224.")
    sizes = tuple(map(int, parts))
    if min(sizes) <= 0:
        raise ValueError(f"The {what} {text!r} must be at least 1 on every axis.")
    return sizes[0] if len(sizes) == 1 else sizes


def parse_scale(text: str) -> float | tuple[float, ...]:
    """`1.5`, `1.5x2`, `(1.5, 2)`, `2x` or `50%`. A comma between bare digits could be a decimal comma."""
    bracketed = re.fullmatch(r"\s*[(\[].*[)\]]\s*", text)
    comma = re.search(r"(\d+),(\d+)", text)
    if comma and not bracketed and "." not in text:
        whole, rest = comma.groups()
        raise ValueError(
            f"The scale {text.strip()!r} is ambiguous. Type {whole}.{rest} for one scale, or {whole}x{rest} for two."
        )
    parts = _numbers(re.sub(r"[xX×]\s*$", "", text), "scale", "1.5 or 1.5x2")
    try:
        scales = tuple(float(part[:-1] + "e-2") if part.endswith("%") else float(part) for part in parts)
    except ValueError:
        raise ValueError(f"The scale {text!r} is not a number. Type 1.5, or one for each axis as in 1.5x2.") from None
    if not all(math.isfinite(scale) and scale > 0 for scale in scales):
        raise ValueError(f"The scale {text!r} must be finite and above zero.")
    return scales[0] if len(scales) == 1 else scales
