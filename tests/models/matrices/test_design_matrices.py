"""Every method of each design matrix against the same operation on its dense form."""

import numpy as np
import pytest

from fitflow.models.coordinates import Coordinates
from fitflow.models.encoding import Encoder
from fitflow.models.gam.basis import GamBasis
from fitflow.models.gam.main_effects import build_main_effects
from fitflow.models.polynomial.basis import Expansion, PolynomialBasis

ROW_COUNT = 300


@pytest.fixture(scope="module", params=[1, 4, "gam"])
def matrix(request, make_rows):
    rows = make_rows(ROW_COUNT)
    encoder = Encoder.from_columns(rows.columns)
    encoded = encoder.encode_rows(rows)
    if request.param == "gam":
        basis = GamBasis.from_terms(encoder, build_main_effects(encoder, encoded, Coordinates("lat", "lon")), encoded)
    else:
        basis = PolynomialBasis.from_rows(rows, Expansion((("x", "z", "lat", "lon"),) * (request.param - 1), 20))
    assert len(basis.format_column_names()) == basis.column_count
    return basis.build_matrix(encoded)


@pytest.mark.parametrize("vector_count", [1, 2, 3, 4, 5])
def test_products_match_dense(matrix, vector_count):
    rng, z = np.random.default_rng(0), matrix.to_dense(slice(None))
    vectors, weights = rng.standard_normal((matrix.column_count, vector_count)), rng.random(ROW_COUNT)
    np.testing.assert_allclose(matrix.matvec(vectors), z @ vectors, atol=1e-9)
    np.testing.assert_allclose(matrix.rmatvec(z @ vectors), z.T @ z @ vectors, atol=1e-8)
    np.testing.assert_allclose(matrix.apply_gram(weights, vectors), z.T * weights @ z @ vectors, atol=1e-8)


def test_statistics_match_dense(matrix):
    weights, z = np.random.default_rng(0).random(ROW_COUNT), matrix.to_dense(slice(None))
    (gram,), _ = matrix.compute_grams(weights[None], np.zeros((ROW_COUNT, 1)))
    np.testing.assert_allclose(gram, (z.T * weights @ z)[: len(gram), : len(gram)], atol=1e-8)
    np.testing.assert_allclose(matrix.compute_column_moments(weights), [weights @ z, weights @ z**2], atol=1e-8)
    np.testing.assert_allclose(matrix.compute_column_ranges(), [z.min(axis=0), z.max(axis=0)])
    np.testing.assert_array_equal(matrix.select_rows(np.array([7, 2])).to_dense(slice(None)), z[[7, 2]])
