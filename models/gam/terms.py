"""A GAM term: the tensor product of up to three marginal bases, with one prior variance."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property, reduce
from math import prod

import numpy as np

from ..encoding import EncodedBatch, Encoder
from ..matrices.layout import BasisKind
from . import constants


class TermKind(StrEnum):
    """Terms of one kind pool their evidence about their prior variances. Saved models store these values."""

    LINEAR = "line"
    SPLINE = "curve"
    RATIO = "ratio"
    CATEGORY = "levels"
    SPATIAL = "map"
    INTERACTION = "pair"
    SPARSE_INTERACTION = "cross"


@dataclass(frozen=True)
class MarginalBasis:
    fields: tuple[str, ...]  # one field, or two for their ratio
    kind: BasisKind
    knots: tuple[float, ...] = ()  # see BasisKind
    log_floors: tuple[float, ...] = ()  # if given, the input is the log of each field, clipped from below at these
    max_knots: int = field(default=0, compare=False)  # how many a refit places; a saved model does not need it

    @property
    def entries_per_row(self) -> int:
        return 2 if self.kind in (BasisKind.SPLINE, BasisKind.GRID) else 1

    def get_size(self, encoder: Encoder) -> int:
        match self.kind:
            case BasisKind.INDICATOR:
                index = encoder.code_indices.get(self.fields[0])
                return int(min([1 if index is None else len(encoder.coded_columns[index].levels), *self.knots]))
            case BasisKind.SPLINE:
                return len(self.knots)
            case BasisKind.GRID:
                return int(self.knots[2])
            case _:
                return 1

    def compute_input(self, encoder: Encoder, encoded: EncodedBatch) -> np.ndarray:
        if self.kind == BasisKind.INDICATOR:
            index = encoder.code_indices.get(self.fields[0])  # a missing-value indicator may be absent from these rows
            return np.zeros(len(encoded.codes)) if index is None else encoded.codes[:, index]
        columns = [encoded.numbers[:, encoder.number_indices[name]] for name in self.fields]
        if self.log_floors:
            columns = [np.log(np.maximum(each, floor)) for each, floor in zip(columns, self.log_floors, strict=True)]
        return columns[0] if len(columns) == 1 else columns[0] - columns[1]

    def compute_prior_covariance(self, encoder: Encoder) -> np.ndarray:
        size = self.get_size(encoder)
        if self.kind == BasisKind.SPLINE:
            ranks = np.linspace(0, 1, size)
            distance = np.abs(np.subtract.outer(ranks, ranks))
            covariance = (1 + 3**0.5 * distance) * np.exp(-(3**0.5) * distance)
            covariance += constants.ROUGH_KERNEL_VARIANCE * np.exp(-constants.ROUGH_KERNEL_RATE * distance)
        else:
            covariance = np.eye(size)
        if size == 1:
            return covariance
        centered = covariance - covariance.mean(axis=0) - covariance.mean(axis=1)[:, None] + covariance.mean()
        return centered / np.diag(centered).mean() + constants.MEAN_VARIANCE


@dataclass(frozen=True)
class Term:
    kind: TermKind
    marginals: tuple[MarginalBasis, ...]
    is_in_core: bool = True
    keeps_occupied_cells: bool = False  # whether only the cells that training rows occupy get a column

    @cached_property
    def fields(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for marginal in self.marginals for name in marginal.fields))

    @property
    def entries_per_row(self) -> int:
        return prod(marginal.entries_per_row for marginal in self.marginals)

    @property
    def is_interaction(self) -> bool:
        return self.kind in (TermKind.INTERACTION, TermKind.SPARSE_INTERACTION)

    def get_shape(self, encoder: Encoder) -> list[int]:
        return [marginal.get_size(encoder) for marginal in self.marginals]

    def compute_prior_covariance(self, encoder: Encoder) -> np.ndarray | None:
        """Return the coefficients' covariance at a prior variance of 1, or None if it is the identity."""
        has_spline = any(marginal.kind == BasisKind.SPLINE for marginal in self.marginals)
        if self.keeps_occupied_cells or not self.is_in_core or not has_spline:
            return None
        return reduce(np.kron, [marginal.compute_prior_covariance(encoder) for marginal in self.marginals])
