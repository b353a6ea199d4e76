"""One class for a run's settings, whether they come from options, a TOML file or Python."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from .errors import InputError, format_suggestion
from .limits import MAX_DEGREE

Kind = Literal["number", "category", "boolean", "date", "compound", "identifier", "ignore"]
DateOrder = Literal["dmy", "mdy", "ymd"]
Scaler = Literal["standard", "minmax", "maxabs", "none"]
Penalty = Literal["none", "ridge", "lasso", "elastic-net"]
Solver = Literal["auto", "normal", "newton", "batch", "stochastic", "minibatch", "all"]
Rate = Literal["auto", "ladder", "constant", "optimal", "invscaling", "adaptive", "adam", "rmsprop"]
Metric = Literal["rmse", "rmsle", "mae", "log_loss", "accuracy"]
METRIC_LABELS = {
    "rmse": "RMSE",
    "rmsle": "RMSE of logs",
    "mae": "MAE",
    "log_loss": "log loss",
    "accuracy": "error rate",
}

_VALUE_ALIASES = {"z-score": "standard", "zscore": "standard", "min-max": "minmax", "max-abs": "maxabs"}
_VALUE_ALIASES |= {"elasticnet": "elastic-net", "elastic_net": "elastic-net", "mini-batch": "minibatch"}
_PATH_SETTINGS = ("data", "schema", "predict", "output")


def _to_strings(value: Any) -> Any:
    values = value if isinstance(value, list | tuple | range) else [value]
    return [str(item) for item in values if item is not None]


def _split_values(value: Any) -> Any:
    """Accept one value, a list, or comma-separated values."""
    words = (word.strip() for item in _to_strings(value) for word in item.split(","))
    return list(dict.fromkeys(_VALUE_ALIASES.get(word, word) for word in words))


def _parse_assignments(value: Any) -> Any:
    """Accept a table, or one or more texts of the form COLUMN=VALUE."""
    if isinstance(value, dict):
        return value
    if not all("=" in text for text in _to_strings(value)):
        raise ValueError("give COLUMN=VALUE")
    return dict(text.rsplit("=", 1) for text in _to_strings(value))


Assignments = BeforeValidator(_parse_assignments)
MultipleValues = BeforeValidator(_split_values)
Names = Annotated[tuple[str, ...], BeforeValidator(_to_strings)]


def _define_option(default: Any, description: str, **constraints: Any) -> Any:
    return Field(default, description=description, **constraints)


class Settings(BaseModel):
    """Each field is also an option of `fitflow train`. MultipleValues values widen the search; one value pins it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    data: Path | None = None
    target: str = _define_option(..., "The column to predict, by name or number.")
    name: str | None = _define_option(None, "The name to register the model under. Default: the file's stem.")
    task: Literal["regression", "classification"] | None = _define_option(None, "Default: inferred from the target.")

    sheet: str | None = _define_option(None, "The workbook's sheet, by name or number.")
    encoding: str | None = _define_option(None, "The text's encoding, such as gbk. Default: detected.")
    decimal: Literal[".", ","] | None = _define_option(None, "The decimal mark. Default: detected.")
    date_order: DateOrder | None = _define_option(None, "How to read 01/02/2024. Default: detected.")
    columns: Annotated[dict[str, Kind], Assignments] = _define_option({}, "COLUMN=KIND overrules the inferred kind.")
    unit: Annotated[dict[str, str], Assignments] = _define_option(
        {}, "COLUMN=UNIT, such as area=sqft: the unit of bare numbers."
    )
    drop: Names = _define_option((), "A column to leave out.")
    keep: Names = _define_option((), "A column to use although it looks like a leak or an identifier.")
    min_target: float | None = _define_option(
        None, "Set aside rows with a smaller target. Default: only placeholder prices."
    )
    keep_bundled_sales: bool = _define_option(False, "Keep the rows of a sale that repeats its total price on each.")
    schema_file: Path | None = _define_option(None, "A pandera schema in YAML. Default: inferred.", alias="schema")

    split: str = _define_option(
        "6:2:2", "Training, validation and test shares. With two, selection is by cross-validation."
    )
    split_by_time: str | None = _define_option(None, "Test on the newest rows by this column.")
    group: str | None = _define_option(None, "Rows that agree in this column stay in one part.")
    link_rows: bool = _define_option(
        True, "Keep near-duplicate rows, and those that share any identifier, in one part."
    )
    seed: int = _define_option(0, "Seeds the split and the solvers.", ge=0, lt=2**32)
    cv: int | None = _define_option(None, "Select by this many folds of the training and validation rows.", ge=2, le=50)

    terms: Annotated[tuple[Literal["polynomial", "smooth"], ...], MultipleValues] = _define_option((), "Default: both.")
    degree: Annotated[tuple[Annotated[int, Field(ge=1, le=MAX_DEGREE)], ...], MultipleValues] = _define_option(
        (), "Default: 1 to 3."
    )
    interaction_only: bool = _define_option(False, "Products of different columns, but no powers.")
    scaler: Annotated[tuple[Scaler, ...], MultipleValues] = _define_option((), "Default: standard.")
    penalty: Annotated[tuple[Penalty, ...], MultipleValues] = _define_option((), "Default: all.")
    alpha: Annotated[tuple[Annotated[float, Field(ge=0)], ...], MultipleValues] = _define_option(
        (), "Default: a path of 20."
    )
    l1_ratio: float = _define_option(0.5, "The lasso's share of an elastic net.", gt=0, lt=1)
    log_target: bool | None = _define_option(None, "Fit the log of the target. Default: try both.")
    coordinates: Names = _define_option((), "The latitude column, then the longitude column. Default: detected.")
    metric: Metric | None = _define_option(None, "What selection minimises. Default: by the target.")
    prune: bool = _define_option(False, "Drop columns that do not help on the validation rows.")
    refit_all: bool | None = _define_option(None, "After the test, refit on every row. Default: with --split-by-time.")

    solver: Annotated[tuple[Solver, ...], MultipleValues] = _define_option((), "Default: auto.")
    learning_rate: Annotated[tuple[Rate, ...], MultipleValues] = _define_option(
        (), "Default: auto, from the curvature."
    )
    eta0: Annotated[tuple[Annotated[float, Field(gt=0)], ...], MultipleValues] = _define_option(
        (), "The first learning rate."
    )
    power_t: float = _define_option(0.25, "The exponent of invscaling.", ge=0)
    max_iter: int | None = _define_option(
        None, "The maximum epochs of descent, or iterations of Newton's method.", ge=1
    )
    tol: float = _define_option(1e-3, "Descent stops once doubling its epochs gains less than this share.", ge=0)
    batch_size: int = _define_option(32, "Rows in a mini-batch.", ge=1)
    early_stopping: bool = _define_option(False, "Stop descent when validation error stops falling, and roll back.")
    n_iter_no_change: int = _define_option(5, "Epochs without improvement, for early stopping and adaptive.", ge=1)

    threshold: float = _define_option(
        0.5, "The probability from which the second of two classes is predicted.", gt=0, lt=1
    )
    class_weight: Literal["balanced"] | dict[str, Annotated[float, Field(gt=0)]] | None = _define_option(
        None, "balanced, or weights such as yes=5,no=1."
    )
    coverage: float = _define_option(0.9, "The share of targets that lower and upper should enclose.", gt=0, lt=1)
    comparables: bool = _define_option(False, "Copy training rows into the model, for predict --explain.")

    dask: str | None = _define_option(None, "Compute on Dask: local, or a scheduler's address.")
    predict: Path | None = _define_option(None, "A file to predict with the champion after the run.")
    output: Path | None = _define_option(None, "The file for those predictions.")

    @field_validator("split")
    @classmethod
    def _check_split(cls, text: str) -> str:
        if not re.fullmatch(r"\d*\.?\d+(:\d*\.?\d+){1,2}", text) or 0 in map(float, text.split(":")):
            raise ValueError("give two or three positive shares, such as 6:2:2 or 7:3")
        return text

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str | None) -> str | None:
        if name is not None and name != sanitize_model_name(name):
            raise ValueError(f"use letters, digits, '-', '_' and '.', such as '{sanitize_model_name(name)}'")
        return name

    @field_validator("class_weight", mode="before")
    @classmethod
    def _parse_class_weight(cls, value: Any) -> Any:
        if isinstance(value, str) and "=" in value:
            return {label: weight for label, _, weight in (pair.rpartition("=") for pair in value.split(","))}
        return value

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.split_by_time and (self.group or self.fold_count):
            raise ValueError("--split-by-time orders rows by time alone: use three shares, and no --group or --cv")
        if both := set(self.drop) & set(self.keep):
            raise ValueError(f"'{both.pop()}' is in both --drop and --keep")
        if len(self.coordinates) not in (0, 2):
            raise ValueError("--coordinates takes two columns: latitude, then longitude")
        if self.terms == ("smooth",) and self.pins_polynomial:
            raise ValueError("--degree, --scaler, --penalty, --alpha and the descent options need polynomial terms")
        if self.penalty == ("none",) and any(self.alpha):
            raise ValueError("--penalty none takes no --alpha")
        if self.tunes_descent and self.solver and set(self.solver) <= {"normal", "newton"}:
            raise ValueError("the descent options need --solver batch, stochastic or minibatch")
        return self

    @property
    def shares(self) -> tuple[float, float, float]:
        """Training, validation and test shares that sum to one. A two-way split has no validation share."""
        train, *middle, test = map(float, self.split.split(":"))
        total = train + sum(middle) + test
        return train / total, sum(middle) / total, test / total

    @property
    def fold_count(self) -> int | None:
        return self.cv or (5 if self.shares[1] == 0 else None)

    @property
    def refits_all(self) -> bool:
        """A model that predicts the future should be fitted on the newest rows, which a time split holds out."""
        return bool(self.split_by_time) if self.refit_all is None else self.refit_all

    @property
    def tunes_descent(self) -> bool:
        return bool(self.learning_rate or self.eta0 or self.early_stopping)

    @property
    def pins_polynomial(self) -> bool:
        chosen = self.degree or self.scaler or self.penalty or self.alpha or set(self.solver) - {"auto"}
        return bool(chosen or self.interaction_only or self.tunes_descent)

    @property
    def model_name(self) -> str:
        return self.name or sanitize_model_name(_get_stem(self.data) if self.data else self.target)

    def to_options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True)


def _get_stem(data: Path) -> str:
    """Return `homes` for homes.csv.gz, and for homes/*.csv."""
    stem = Path(re.sub(r"\.(gz|bz2|xz|zst)$", "", data.name)).stem.strip("*?")
    return stem or data.absolute().parent.name


def get_default_output_path(data: Path) -> Path:
    return Path(f"{_get_stem(data)}.predictions.csv")


def sanitize_model_name(text: str) -> str:
    """Return `text` as a name that MLflow can put in a URI."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-._")[:100] or "model"


def load_settings(config: Path | str | None = None, **options: Any) -> Settings:
    """Merge a TOML file with `options`, which take precedence. An option of None is ignored."""
    values = _read_toml(Path(config)) if config else {}
    values |= {name: value for name, value in options.items() if value is not None}
    try:
        return Settings(**values)
    except ValidationError as error:
        raise InputError(" ".join(_format_validation_error(problem) for problem in error.errors())) from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {path}: {error}") from None
    values = {name.replace("-", "_"): value for name, value in table.items()}
    # A schedule may start in any directory, so paths are relative to the settings file.
    return values | {
        name: path.parent / Path(str(values[name])).expanduser() for name in _PATH_SETTINGS if name in values
    }


def _format_validation_error(problem: Any) -> str:
    name = str(problem["loc"][0]) if problem["loc"] else ""
    if problem["type"] == "extra_forbidden":
        known = (field.alias or key for key, field in Settings.model_fields.items())
        return f"There is no setting '{name}'. {format_suggestion(name, known)}"
    if problem["type"] == "missing":
        return f"Give the {name}, with --{name} or in the settings file."
    reason = problem["msg"].removeprefix("Value error, ")
    return f"{name} cannot be {problem['input']!r}: {reason}." if name else f"{reason}."
