"""Saves and loads a model as JSON and arrays, with a format version. Loading executes none of its content.

Every stored key is spelt out here or in `basis_serialization`, so renaming an attribute cannot change the format.
"""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ...data.parsers.serialization import deserialize_parser, migrate_format_1_parser, serialize_parser
from ...data.target import Target
from ...settings.errors import InputError
from ...settings.model_paths import MODEL_FILE, find_model_directory
from ..encoding import CategoryEncoding, Encoder, NumberEncoding
from ..fit import Fit
from ..losses.classification import make_classification_loss
from ..losses.squared import SquaredLoss
from ..target_transform import TargetTransform
from .basis_serialization import deserialize_basis, serialize_basis
from .comparables import Comparables
from .intervals import PredictionIntervals
from .model import ContributionMoments, InputSpec, Model

FORMAT_VERSION = 2
_ARRAYS_FILE, _SCHEMA_FILE = "arrays.npz", "schema.yaml"

# The stored key of each attribute.
_KEYS: dict[type, dict[str, str]] = {
    NumberEncoding: {
        "name": "name",
        "median": "fill",
        "minimum": "least",
        "maximum": "most",
        "has_missing": "has_gaps",
    },
    CategoryEncoding: {"name": "name", "levels": "levels", "counts": "counts"},
    TargetTransform: {"is_log": "log", "center": "centre", "low": "low", "high": "high", "cap": "cap"},
    ContributionMoments: {"mean": "mean", "std": "spread"},
    Comparables: {"points": "points", "descriptions": "descriptions"},
    PredictionIntervals: {
        "coverage": "coverage",
        "prediction_range": "span",
        "log_scale_polynomial": "curve",
        "variance_inflation": "caution",
        "lower_quantile": "below",
        "upper_quantile": "above",
    },
}


def save_model(model: Model, directory: Path) -> None:
    arrays: dict[str, Any] = {}

    def store_array(array: np.ndarray) -> dict[str, str]:
        arrays[name := f"a{len(arrays)}"] = array
        return {"$array": name}

    text = json.dumps(_serialize_model(model), default=store_array, ensure_ascii=False)
    directory.mkdir(parents=True, exist_ok=True)
    (directory / MODEL_FILE).write_text(text, encoding="utf-8")
    (directory / _SCHEMA_FILE).write_text(model.inputs.schema, encoding="utf-8")
    np.savez(directory / _ARRAYS_FILE, **arrays)


def load_model(path: Path) -> Model:
    directory = find_model_directory(path)
    if directory is None:
        raise InputError(f"{path} is not a fitflow model: it has no {MODEL_FILE}.")
    try:
        text = (directory / MODEL_FILE).read_text(encoding="utf-8")
        if (version := json.loads(text)["format"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} is in model format {version}; this fitflow reads up to format {FORMAT_VERSION}. Upgrade it."
            )
        with np.load(directory / _ARRAYS_FILE, allow_pickle=False) as arrays:
            stored = json.loads(text, object_hook=lambda part: arrays[part["$array"]] if "$array" in part else part)
        stored = _migrate_format_1(stored) if version == 1 else stored
        return _deserialize_model(stored, (directory / _SCHEMA_FILE).read_text(encoding="utf-8"))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"The model in {path} is damaged: {error}.") from None


def _migrate_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 2 changed only how the column parsers are stored."""
    target = {"parser": migrate_format_1_parser(stored["target"]["reading"]), "classes": stored["target"]["classes"]}
    return stored | {"target": target, "parsers": [migrate_format_1_parser(each) for each in stored["readings"]]}


def _serialize_record(record: object) -> dict[str, Any] | None:
    return None if record is None else {key: getattr(record, name) for name, key in _KEYS[type(record)].items()}


def _deserialize_record[T](record_type: type[T], stored: dict[str, Any]) -> T:
    return record_type(**{name: stored[key] for name, key in _KEYS[record_type].items()})


def _serialize_model(model: Model) -> dict[str, Any]:
    fit, inputs = model.fit, model.inputs
    family, terms = serialize_basis(fit.basis)
    return {
        "format": FORMAT_VERSION,
        "description": model.description,
        "target": {"parser": serialize_parser(inputs.target.parser), "classes": inputs.target.classes},
        "parsers": [serialize_parser(parser) for parser in inputs.parsers.values()],
        "encoder": {
            "numbers": list(map(_serialize_record, fit.encoder.numbers)),
            "categories": list(map(_serialize_record, fit.encoder.categories)),
            "rows": fit.encoder.training_row_count,
        },
        "family": family,
        "terms": terms,
        "coefficients": fit.coefficients,
        "doubt": fit.variance_coefficients,
        "scale": _serialize_record(fit.target_transform),
        "effects": _serialize_record(model.contribution_moments),
        "ranges": _serialize_record(model.intervals),
        "threshold": model.threshold,
        "own_schema": inputs.has_user_schema,
        "comparables": _serialize_record(model.comparables),
        "validation": model.validation_scores,
    }


def _deserialize_model(stored: dict[str, Any], schema: str) -> Model:
    encoder = Encoder(
        numbers=[_deserialize_record(NumberEncoding, each) for each in stored["encoder"]["numbers"]],
        categories=[_deserialize_record(CategoryEncoding, each) for each in stored["encoder"]["categories"]],
        training_row_count=stored["encoder"]["rows"],
    )
    basis = deserialize_basis(stored["family"], stored["terms"], encoder)
    if not basis.column_count == len(stored["coefficients"]) == len(stored["doubt"]):
        raise ValueError("its coefficients do not match its terms")
    classes = tuple(stored["target"]["classes"])
    return Model(
        inputs=InputSpec(
            target=Target(deserialize_parser(stored["target"]["parser"]), classes),
            parsers={parser["name"]: deserialize_parser(parser) for parser in stored["parsers"]},
            schema=schema,
            has_user_schema=stored["own_schema"],
        ),
        fit=Fit(
            basis=basis,
            coefficients=stored["coefficients"],
            loss=make_classification_loss(len(classes)) if classes else SquaredLoss(),
            target_transform=stored["scale"] and _deserialize_record(TargetTransform, stored["scale"]),
            variance_coefficients=stored["doubt"],
        ),
        contribution_moments=_deserialize_record(ContributionMoments, stored["effects"]),
        intervals=stored["ranges"] and _deserialize_record(PredictionIntervals, stored["ranges"]),
        description=stored["description"],
        threshold=stored["threshold"],
        comparables=stored["comparables"] and _deserialize_record(Comparables, stored["comparables"]),
        validation_scores=stored["validation"],
    )
