from xml.etree import ElementTree

from fitflow.reports.charts import Axis, Panel, Series
from fitflow.reports.renderer_process import render_charts


def test_control_characters_in_labels_give_valid_svg():
    svg = render_charts({"chart": [Panel("a\x01b", Axis("c\x1bd"), Axis(), [Series([0, 1], [0, 1])])]})["chart"]
    assert "a\ufffdb" in "".join(ElementTree.fromstring(svg).itertext())
