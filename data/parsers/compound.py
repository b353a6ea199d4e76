"""Cells that hold several values. Each style splits a cleaned cell into parts, by key."""

import re
from collections import Counter
from collections.abc import Callable

from ...settings.limits import MAX_COMPOUND_CHARACTERS, MAX_COMPOUND_PARTS
from .text import CHINESE_CHARACTER, UNCALCULATED, is_missing_marker

WORDS_KEY = "words"
_CHINESE_DIGITS = dict(zip("零一二三四五六七八九", range(10), strict=True)) | {"两": 2, "兩": 2}
_CHINESE_NUMBER = re.compile("[零一二两兩三四五六七八九十]+")
# A number, then its label: one Chinese character, or a word. A minus sign after a digit is a dash.
_LABELLED_NUMBER = re.compile(
    r"((?:(?<![\w])(?<![\d)] )-)?(?:\d{1,3}(?:,\d{3})+(?![\d.])|\d+(?:\.\d+)?)) ?(m2|[\u3400-\u9fff]|[A-Za-z]+)?"
)
_CONJUNCTIONS = {"to", "x", "by", "and", "至", "到"}
_TOKEN_SEPARATOR = re.compile(r"[ ,;、/+]+")


def convert_chinese_numbers(text: str) -> str:
    """Replace each Chinese number below 100 by its digits."""
    return _CHINESE_NUMBER.sub(_convert_chinese_number, text)


def _convert_chinese_number(match: re.Match[str]) -> str:
    tens, ten, ones = match[0].partition("十")
    if len(tens) > 1 or len(ones) > 1 or ones == "十":
        return match[0]
    return str(_CHINESE_DIGITS.get(tens, 1) * 10 + _CHINESE_DIGITS.get(ones, 0) if ten else _CHINESE_DIGITS[tens])


def _normalize_label(word: str | None) -> str:
    word = (word or "").lower()
    return "" if word in _CONJUNCTIONS else word.removesuffix("s") or word


def _assign_keys(labelled_parts: list[tuple[str, str]]) -> dict[str, str]:
    """Key each part by its label. Parts with an empty or repeated label are numbered from 1."""
    parts: dict[str, str] = {}
    numbered_count = 0
    for label, text in labelled_parts:
        if not label or label in parts:
            numbered_count += 1
            label = str(numbered_count)
        parts[label] = text
    return parts


def _split_numbers(text: str) -> dict[str, str]:
    """`中楼层 (共15层)` gives 15 under 层, and the words before the first number."""
    text = convert_chinese_numbers(text)
    parts = _assign_keys([(_normalize_label(match[2]), match[1]) for match in _LABELLED_NUMBER.finditer(text)])
    words = re.split(r"[(\[/]|共?-?\d", text, maxsplit=1)[0].strip()
    return {WORDS_KEY: words} | parts if words else parts


def _split_segments(text: str) -> dict[str, str]:
    """`高楼层 | 2014年建 | 3室2厅`. A segment with a number is keyed by its label, so that others may be absent."""
    numbers = ((_LABELLED_NUMBER.search(segment), segment.strip()) for segment in text.split("|"))
    return _assign_keys([(_normalize_label(number[2]) if number else "", segment) for number, segment in numbers])


def _split_fields(text: str) -> dict[str, str]:
    """`鄞州区 姜山`: a district, then a neighbourhood."""
    return {str(i): word for i, word in enumerate(text.split(" "), 1)}


def _split_tokens(text: str) -> dict[str, str]:
    """`南 北`: any of a few words, in any order."""
    return {token.casefold(): "1" for token in _TOKEN_SEPARATOR.split(text) if token}


_SPLITTERS: dict[str, Callable[[str], dict[str, str]]] = {
    "numbers": _split_numbers,
    "segments": _split_segments,
    "fields": _split_fields,
    "tokens": _split_tokens,
}


def split_compound_cell(style: str, text: str) -> dict[str, str]:
    """Return the parts of cleaned `text`. A missing cell, and one past the limits on compound cells, has none."""
    if is_missing_marker(text) or text == UNCALCULATED or len(text) > MAX_COMPOUND_CHARACTERS:
        return {}
    parts = _SPLITTERS[style](text)
    return parts if len(parts) <= MAX_COMPOUND_PARTS else {}


def infer_compound_style(value_counts: Counter[str]) -> str | None:
    """Return the style that fits a column with these cleaned cells, if any does."""
    total = value_counts.total() or 1
    counts = Counter({text: count for text, count in value_counts.items() if len(text) <= MAX_COMPOUND_CHARACTERS})

    def compute_share(predicate: Callable[[str], object]) -> float:
        return sum(count for text, count in counts.items() if predicate(text)) / total

    if compute_share(lambda text: 0 < text.count("|") < MAX_COMPOUND_PARTS) >= 0.8:
        return "segments"
    shapes: Counter[str] = Counter()
    for text, count in counts.items():
        shapes[re.sub(r"-?\d[\d.]*", "#", convert_chinese_numbers(text))] += count
    if sum(count for shape, count in shapes.most_common(12) if _holds_quantities(shape)) >= 0.8 * total:
        return "numbers"
    vocabulary = {token for text in counts for token in _split_tokens(text)}
    standalone = vocabulary & {text.casefold() for text in counts}
    is_small = len(vocabulary) <= 20 and len(standalone) >= max(2, 0.6 * len(vocabulary))
    if is_small and any(len(tokens := _split_tokens(text)) > 1 and tokens.keys() <= standalone for text in counts):
        return "tokens"
    for space_count in (1, 2):
        if compute_share(lambda text, n=space_count: text.count(" ") == n and CHINESE_CHARACTER.search(text)) >= 0.9:
            return "fields"
    return None


def _holds_quantities(shape: str) -> bool:
    """Several numbers, or one in a phrase. `A#`, `store #` and `###` (from 12-34-56) are codes, not quantities."""
    if shape.count("#") == 1:
        return bool(re.search(r"[(\[/].*#|#个?[天月年].*前|#.* ago", shape))
    is_code = re.match(r"[A-Za-z_]+#", shape) or re.fullmatch(r"[#_]{3,}|#(?:[/.]#){2,}", shape)
    return 2 <= shape.count("#") <= 8 and not is_code
