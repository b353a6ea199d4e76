"""Errors whose message states the cause and the remedy, so that the command prints no traceback."""

import difflib
import re
import traceback
from collections.abc import Iterable


class InputError(ValueError):
    """Bad data, settings or usage. A retry cannot succeed. The command exits with status 2."""


class ServiceError(RuntimeError):
    """A server or the disk failed. The command exits with status 1."""


def format_suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the closest of `known` to `word`, or lists the first few."""
    by_folded = {name.casefold(): name for name in known}
    if close := difflib.get_close_matches(word.casefold(), by_folded, n=1, cutoff=0.5):
        return f"Did you mean '{by_folded[close[0]]}'?"
    return f"There is: {format_list(by_folded.values(), 12)}." if by_folded else ""


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[object], max_items: int = 5) -> str:
    words = [str(item) for item in items]
    return ", ".join(words[:max_items]) + (f" and {len(words) - max_items:,} more" if len(words) > max_items else "")


def redact_credentials(text: str) -> str:
    """Mask the credentials of every URI in `text`."""
    text = re.sub(r"(?<=://)[^/\s]*@", "***@", text)
    return re.sub(r"(?i)([?&;][\w-]*(?:password|pwd|token|secret|key|signature)[\w-]*=)[^&;\s'\"]+", r"\1***", text)


def format_error(error: BaseException) -> str:
    """Return one line that states why a run failed, without credentials."""
    text = str(error)
    # MLflow reports a full disk as its own exception types, so search the whole exception chain.
    if re.search("No space left on device|disk is full", "".join(traceback.format_exception(error))):
        return "The disk is full. Earlier runs and models are intact; free some space and run again."
    if isinstance(error, InputError | ServiceError):
        return redact_credentials(text)
    return redact_credentials(f"{type(error).__name__}: {text}" if text else type(error).__name__)
