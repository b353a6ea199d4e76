"""Renders charts as SVG with text elements, so that the viewer's own fonts display any script."""

import io
import os
import pickle
import re
import sys
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from .charts import Axis, Panel, Series

# Matplotlib copies control characters from a column's name into the SVG, and XML forbids them.
_INVALID_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_BLUE, _ORANGE, _GREY = "#1f5fa8", "#d9730d", "#8a8f98"
_STYLE: Any = {
    "svg.fonttype": "none",
    "text.parse_math": False,  # a dollar sign in a column's name does not start a formula
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 8,
}
_SERIES_STYLES: dict[str, dict[str, Any]] = {
    "primary": {"color": _BLUE, "marker": "."},
    "secondary": {"color": _GREY, "marker": "."},
    "reference": {"color": _ORANGE, "linewidth": 1},
    "scatter": {"color": _BLUE, "marker": ".", "linestyle": "", "alpha": 0.4, "markersize": 4, "markeredgewidth": 0},
    "line": {"color": _BLUE},
    "cycle": {},
}


def _format_tick(value: float, _: object = None) -> str:
    for size, suffix in ((1e9, "bn"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return f"{value / (1e3 if suffix == 'k' else size):.4g}{suffix}"
    return f"{value:.5g}"


def render_chart(panels: list[Panel]) -> str:
    """Positions are computed here, in inches, because a layout engine would draw everything twice."""
    first, columns, rows = panels[0], min(3, len(panels)), -(-len(panels) // 3)
    has_side_legend = any(series.style == "cycle" for series in first.series)
    width, height = (3.7, 3.5) if first.heatmap else (3.2, 2.2) if len(panels) == 1 else (2.5, 1.4)
    cell_width, cell_height = width + (3.5 if has_side_legend else 1.7 if first.heatmap else 0.9), height + 0.8
    figure = Figure((columns * cell_width, rows * cell_height))
    inches = np.tile(figure.get_size_inches(), 2)
    for i, panel in enumerate(panels):
        left, bottom = i % 3 * cell_width + 0.72, (rows - 1 - i // 3) * cell_height + 0.5
        axes = figure.add_axes(tuple([left, bottom, width, height] / inches))
        axes.set_title(panel.title[:48])
        lines = [(axes.plot(each.x, each.y, **_SERIES_STYLES[each.style])[0], each.label[:40]) for each in panel.series]
        if panel.heatmap and panel.x_axis.limits and panel.y_axis.limits:
            heatmap, extent = panel.heatmap, (*panel.x_axis.limits, *panel.y_axis.limits)
            colours: dict[str, Any] = {"vmin": heatmap.low, "vmax": heatmap.high, "interpolation": "none"}
            image = axes.imshow(heatmap.values, origin="lower", extent=extent, aspect="auto", **colours)
            bar = figure.colorbar(image, figure.add_axes(tuple([left + width + 0.15, bottom, 0.15, height] / inches)))
            bar.set_ticks(
                np.linspace(heatmap.low, heatmap.high, len(heatmap.ticks)).tolist(),
                labels=list(map(_format_tick, heatmap.ticks)),
            )
        _set_axis(axes, "x", panel.x_axis, (0.5, -0.3 / height))
        _set_axis(axes, "y", panel.y_axis, (-0.55 / width, 0.5))
        if labelled := [(line, label) for line, label in lines if label]:
            position = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if has_side_legend else {}
            axes.legend(*zip(*labelled, strict=True), **position)
    figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None, "Creator": None})
    return _INVALID_XML_CHARACTER.sub("\ufffd", text.getvalue())


def _set_axis(axes: Any, axis_name: str, spec: Axis, label_position: tuple[float, float]) -> None:
    axis = getattr(axes, f"{axis_name}axis")
    axis.set_label_text(spec.label[:44])
    axis.set_label_coords(*label_position)
    low, high = axis.get_data_interval()
    if spec.scale == "log" and 0 < 4 * low < high:
        axes.set(**{f"{axis_name}scale": "log"})
        ticks = np.outer(
            10.0 ** np.arange(np.floor(np.log10(low)), np.log10(high) + 1), [1] if high > 300 * low else [1, 2, 5]
        )
        ticks = ticks[(ticks >= low) & (ticks <= high)]
        axis.set(minor_locator=NullLocator(), ticks=ticks[:: 1 + len(ticks) // 7])
    else:
        axis.set(major_locator=MaxNLocator(2 if spec.scale == "date" else 4, integer=spec.scale == "integer"))
    formatter = (lambda days, _: str(np.datetime64(int(days), "D"))) if spec.scale == "date" else _format_tick
    axis.set(major_formatter=FuncFormatter(formatter))
    if spec.limits:
        axes.set(**{f"{axis_name}lim": spec.limits})


def _serve_requests() -> None:
    """Respond to each pickled set of charts on standard input with their SVGs, or with an error message."""
    matplotlib.rcParams.update(_STYLE)
    # Load the fonts and the SVG writer before the first request.
    render_chart([Panel("", Axis(), Axis(), [Series([0], [0])])])
    while sys.stdin.buffer.peek(1):  # type: ignore[attr-defined]
        charts = pickle.load(sys.stdin.buffer)
        try:
            response = {name: render_chart(panels) for name, panels in charts.items()}
        except Exception as error:
            response = repr(error)
        pickle.dump(response, sys.stdout.buffer)
        sys.stdout.flush()
    os._exit(0)


if __name__ == "__main__":
    _serve_requests()
