"""The stored form of each basis. Loading validates whatever the compiled loops index without a bounds check."""

from typing import Any

import numpy as np

from ..encoding import Encoder
from ..fit import Basis
from ..gam.basis import GamBasis
from ..gam.terms import MarginalBasis, Term, TermKind
from ..matrices.layout import BasisKind
from ..matrices.monomials import Monomials
from ..polynomial.basis import PolynomialBasis

_STYLE_BY_KIND = {
    BasisKind.LINEAR: "line",
    BasisKind.RANK: "rank",
    BasisKind.SPLINE: "hats",
    BasisKind.GRID: "grid",
    BasisKind.INDICATOR: "levels",
}
_KIND_BY_STYLE = {style: kind for kind, style in _STYLE_BY_KIND.items()}
_MIN_KNOTS = {BasisKind.LINEAR: 6, BasisKind.RANK: 2, BasisKind.SPLINE: 2, BasisKind.GRID: 3, BasisKind.INDICATOR: 0}


def serialize_basis(basis: Basis) -> tuple[str, dict[str, Any]]:
    """Return the family's name, and its terms."""
    if isinstance(basis, PolynomialBasis):
        terms = basis.monomials.terms
        return "polynomial", {
            "centre": basis.center,
            "scale": basis.scale,
            "kept": basis.level_counts,
            "monomials": terms,
        }
    assert isinstance(basis, GamBasis)
    blocks = [
        {
            "kind": term.kind.value,
            "factors": list(map(_serialize_marginal, term.marginals)),
            "in_core": term.is_in_core,
            "occupied_only": term.keeps_occupied_cells,
            "cells": len(cells),
        }
        for term, cells in zip(basis.terms, basis.cells, strict=True)
    ]
    return "smooth", {"blocks": blocks, "cells": basis.layout.cells}


def deserialize_basis(family: str, stored: dict[str, Any], encoder: Encoder) -> Basis:
    return {"polynomial": _deserialize_polynomial, "smooth": _deserialize_gam}[family](stored, encoder)


def _deserialize_polynomial(stored: dict[str, Any], encoder: Encoder) -> PolynomialBasis:
    monomials = Monomials([tuple(term) for term in stored["monomials"]])
    column_counts = {len(encoder.numbers), monomials.input_count, len(stored["centre"]), len(stored["scale"])}
    if len(column_counts) > 1 or not all(0 <= j < monomials.input_count for term in monomials.terms for j in term):
        raise ValueError("its terms do not match its columns")
    return PolynomialBasis(encoder, stored["centre"], stored["scale"], monomials, stored["kept"].astype(np.int32))


def _deserialize_gam(stored: dict[str, Any], encoder: Encoder) -> GamBasis:
    terms = [
        Term(
            kind=TermKind(block["kind"]),
            marginals=tuple(map(_deserialize_marginal, block["factors"])),
            is_in_core=block["in_core"],
            keeps_occupied_cells=block["occupied_only"],
        )
        for block in stored["blocks"]
    ]
    cell_offsets = np.cumsum([block["cells"] for block in stored["blocks"]])
    return GamBasis(encoder, terms, np.split(stored["cells"].astype(np.int64), cell_offsets)[:-1])


def _serialize_marginal(marginal: MarginalBasis) -> dict[str, Any]:
    style = _STYLE_BY_KIND[marginal.kind]
    return {"fields": marginal.fields, "style": style, "knots": marginal.knots, "floors": marginal.log_floors}


def _deserialize_marginal(stored: dict[str, Any]) -> MarginalBasis:
    kind = _KIND_BY_STYLE[stored["style"]]
    if len(stored["knots"]) < _MIN_KNOTS[kind]:
        raise ValueError(f"a '{stored['style']}' basis has {len(stored['knots'])} knots, and needs {_MIN_KNOTS[kind]}")
    return MarginalBasis(tuple(stored["fields"]), kind, tuple(stored["knots"]), tuple(stored["floors"]))
