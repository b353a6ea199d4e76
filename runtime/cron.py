"""Evaluates cron expressions with the parser that Prefect's scheduler uses, which is a private module."""

from datetime import datetime

from prefect._vendor.croniter import croniter


def get_next_cron_time(expression: str, now: datetime) -> datetime:
    return croniter(expression, now).get_next(datetime)
