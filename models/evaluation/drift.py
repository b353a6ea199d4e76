"""Describes how rows that are new to a champion differ from its training rows."""

import numpy as np

from ...data.rows import Labels, Rows
from ...settings.errors import format_list
from ..prediction.model import Model

_LARGE_PSI = 0.2  # the conventional threshold of the population stability index
_MAX_COMPARED_LEVELS = 9  # the other levels share one bin


def describe_drift(champion: Model, percentiles: np.ndarray, rows: Rows) -> list[str]:
    """`percentiles` holds, for each number, the percentiles 0 to 100 of the champion's training rows."""
    if not len(rows):
        return []
    encoder, messages = champion.fit.encoder, []
    encoded = encoder.encode_rows(rows)
    for j, number in enumerate(encoder.numbers):
        deciles = np.unique(percentiles[10:-10:10, j])
        expected, actual = (
            np.bincount(np.searchsorted(deciles, values), minlength=len(deciles) + 1)
            for values in (percentiles[:, j], encoded.numbers[:, j])
        )
        if _has_shifted(expected, actual):
            format_value = champion.inputs.field_parsers[number.name].format_value
            old, new = format_value(number.median), format_value(np.median(encoded.numbers[:, j]))
            messages.append(f"'{number.name}' has shifted: its median was {old} and is {new}.")
    for j, category in enumerate(encoder.categories):
        labels, codes = rows.columns[category.name], encoded.codes[:, j]
        assert isinstance(labels, Labels)
        unseen = labels[(codes == len(category.levels)) & (labels.codes >= 0)].drop_unused_levels()
        if len(unseen):
            messages.append(
                f"'{category.name}' has unseen categories in {len(unseen) / len(rows):.1%} of the new rows: "
                f"{format_list(unseen.levels)}."
            )
        level_count = min(_MAX_COMPARED_LEVELS, len(category.levels))
        expected = np.r_[category.counts[:level_count], sum(category.counts[level_count:])]
        if _has_shifted(expected, np.bincount(codes.clip(max=level_count), minlength=level_count + 1)):
            messages.append(f"'{category.name}' has shifted: the frequencies of its levels have changed.")
    return messages


def _has_shifted(expected_counts: np.ndarray, actual_counts: np.ndarray) -> bool:
    """Without any shift, the index is about bins / rows. Three times that is allowed for sampling noise."""
    expected, actual = ((counts + 0.5) / (counts + 0.5).sum() for counts in (expected_counts, actual_counts))
    psi = ((actual - expected) * np.log(actual / expected)).sum()
    return bool(psi > _LARGE_PSI + 3 * len(actual_counts) / actual_counts.sum())
