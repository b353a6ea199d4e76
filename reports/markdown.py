"""The leaderboard and the gate's decision, for a Prefect artifact."""

import re

from ..settings.run import METRIC_LABELS
from .formatting import format_number
from .summary import TrainingSummary


def _escape_markdown(text: str) -> str:
    """Prevent users' text from forming a link, an image or a tag."""
    return re.sub(r"([\\`*_\[\]<>|!&#~:@])", r"\\\1", " ".join(text.split()))


def format_run_markdown(summary: TrainingSummary, run_url: str) -> str:
    metric = METRIC_LABELS[summary.metric]
    lines = [f"**{_escape_markdown(summary.decision)}**", "", f"[This run in MLflow]({run_url})", ""]
    lines += [f"- {_escape_markdown(line)}" for line in summary.gate["drift"]]
    lines += ["", f"| Model | Training {metric} | Validation {metric} | Status |", "|---|---|---|---|"]
    for row in summary.leaderboard:
        cells = _escape_markdown(row["model"]), format_number(row["train"]), format_number(row["validation"])
        lines.append(f"| {' | '.join(cells)} | {row['status']} |")
    return "\n".join(lines)
