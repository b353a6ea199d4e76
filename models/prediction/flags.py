"""The flags of predicted rows: which inputs were missing, unreadable, unseen or clipped."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from ...data.parsers.column import ParsedColumn
from ...data.rows import Labels, Values, get_missing_mask
from ..encoding import EncodedBatch
from .model import Model

type Flags = dict[str, np.ndarray]  # a row mask for each message


def flag_inputs(
    model: Model, parsed: Mapping[str, ParsedColumn], fields: Mapping[str, Values], encoded: EncodedBatch
) -> tuple[Flags, np.ndarray]:
    """Return the flags, and a (row, field) mask of the values that the model had no training data for."""
    encoder = model.fit.encoder
    raw = encoder.stack_numbers(fields, len(encoded.numbers))
    is_nan, is_clipped = np.isnan(raw), (raw < encoded.numbers) | (raw > encoded.numbers)
    was_complete = ~np.array([number.has_missing for number in encoder.numbers], bool)
    is_unseen = encoded.codes[:, : len(encoder.categories)] == [len(each.levels) for each in encoder.categories]
    is_imputed = np.hstack([is_clipped | (is_nan & was_complete), is_unseen])
    is_missing = np.column_stack([is_nan, *(get_missing_mask(fields[each.name]) for each in encoder.categories)])

    flags = {f"{name}: unreadable": column.unreadable for name, column in parsed.items() if column.unreadable.any()}
    for name, column in parsed.items():
        if column.unit_assumed is not None:
            flags[f"{name}: unit assumed"] = column.unit_assumed
    for j in np.flatnonzero((is_imputed | is_missing).any(axis=0)):
        name = encoder.fields[j]
        column_name = model.inputs.column_by_field[name]
        column = parsed[column_name]
        is_absent = is_missing[:, j] & ~column.unreadable
        if column_name != name:  # A part that training cells also lacked, as 2室1厅 lacks 卫, is not flagged.
            is_empty = np.all([get_missing_mask(values) for values in column.fields.values()], axis=0)
            flags[f"{column_name}: missing"] = is_empty & ~column.unreadable
            is_absent &= ~is_empty & is_imputed[:, j]
        flags[f"{name}: missing"] = is_absent
        problem = "unseen category" if isinstance(fields[name], Labels) else "far outside the training range, so held"
        flags[f"{name}: {problem}"] = is_imputed[:, j] & ~is_missing[:, j]
    return flags, is_imputed


def format_flags(flags: Flags, row_count: int) -> pa.Array:
    """Join each row's messages. Rows share few combinations, so each combination is joined once."""
    texts, text_indices = [""], np.zeros(row_count, np.int64)
    for message in sorted(message for message, mask in flags.items() if mask.any()):
        rows = np.flatnonzero(flags[message])
        prefixes, inverse = np.unique(text_indices[rows], return_inverse=True)
        text_indices[rows] = len(texts) + inverse
        texts += [f"{texts[i]}; {message}" if i else message for i in prefixes]
    return pa.array(texts, pa.large_string()).take(text_indices)
