"""Finds the two fields that hold a row's geographic coordinates."""

from dataclasses import dataclass

import numpy as np

from ..data.parsers.names import contains_keyword
from .encoding import Encoder

# Keywords of the north and the east coordinate, and the largest plausible north coordinate.
_COORDINATE_SYSTEMS = (
    ("lat latitude 纬度 緯度", "lon long lng longitude 经度 經度", 90),
    ("northing ycoord", "easting xcoord", np.inf),
)
_POSITION_KEYWORDS = "coordinates coordinate coords location position latlng latlon lnglat 坐标 座標 经纬度 經緯度"


@dataclass(frozen=True)
class Coordinates:
    north: str
    east: str


def find_coordinates(encoder: Encoder) -> Coordinates | None:
    """Find latitude and longitude, or projected coordinates, by name. Their medians must be plausible."""
    medians = {number.name: abs(number.median) for number in encoder.numbers if number.minimum < number.maximum}
    return _find_coordinate_columns(medians) or _find_coordinate_parts(medians)


def _find_coordinate_columns(medians: dict[str, float]) -> Coordinates | None:
    columns = [name for name in medians if ": " not in name]
    for north_keywords, east_keywords, limit in _COORDINATE_SYSTEMS:
        norths = [name for name in columns if contains_keyword(name, north_keywords) and medians[name] <= limit]
        easts = [name for name in columns if contains_keyword(name, east_keywords) and medians[name] <= 4 * limit]
        if pair := next(((north, east) for north in norths for east in easts if north != east), None):
            return Coordinates(*pair)
    return None


def _find_coordinate_parts(medians: dict[str, float]) -> Coordinates | None:
    """Find a compound column of exactly two numbers, such as "39.8912, 116.4412"."""
    for column in (name.removesuffix(": 1") for name in medians if name.endswith(": 1")):
        first, second = f"{column}: 1", f"{column}: 2"
        if second in medians and f"{column}: 3" not in medians:
            smaller, larger = sorted([medians[first], medians[second]])
            has_many_decimals = all(round(value, 2) != value for value in (smaller, larger))
            if smaller <= 90 and larger <= 180 and (has_many_decimals or contains_keyword(column, _POSITION_KEYWORDS)):
                return Coordinates(second, first) if medians[first] > 90 else Coordinates(first, second)
    return None
