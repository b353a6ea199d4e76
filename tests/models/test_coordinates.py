import numpy as np
import pytest

from fitflow.models.coordinates import Coordinates, find_coordinates
from fitflow.models.encoding import Encoder


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"Longitude": 116.4, "Latitude": 39.9}, Coordinates("Latitude", "Longitude")),
        ({"经度": 116.4, "纬度": 39.9}, Coordinates("纬度", "经度")),
        ({"at: 1": 116.4412, "at: 2": 39.8912}, Coordinates("at: 2", "at: 1")),
        ({"storeys: 1": 7, "storeys: 2": 9}, None),
        ({"lat": 500, "long": 20}, None),
    ],
)
def test_coordinates_are_found_by_names_and_values(columns, expected):
    assert (
        find_coordinates(Encoder.from_columns({n: v + np.array([-1.0, 0, 1]) for n, v in columns.items()})) == expected
    )
