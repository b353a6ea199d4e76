"""Charts as plain data, which can be sent to the renderer process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

type Numbers = Sequence[float] | np.ndarray


@dataclass(frozen=True)
class Axis:
    label: str = ""
    scale: Literal["linear", "log", "integer", "date"] = "linear"
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Series:
    x: Numbers
    y: Numbers
    style: Literal["primary", "secondary", "reference", "scatter", "line", "cycle"] = "primary"
    label: str = ""


@dataclass(frozen=True)
class Heatmap:
    """A grid over the axes' limits, and the labels of its colour bar's ticks, from `low` to `high`."""

    values: np.ndarray
    low: float
    high: float
    ticks: Numbers


@dataclass(frozen=True)
class Panel:
    title: str
    x_axis: Axis
    y_axis: Axis
    series: list[Series] = field(default_factory=list)
    heatmap: Heatmap | None = None


type Charts = dict[str, list[Panel]]
