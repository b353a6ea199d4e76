"""The peers for accuracy. Each takes cleaned columns and a target, and returns what predicts."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
from common import call_external_peer
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, PolynomialFeatures, StandardScaler

from fitflow.data.ingestion import ingest_table
from fitflow.data.parsing import parse_table
from fitflow.data.preparation import prepare_data
from fitflow.data.rows import Labels, Rows
from fitflow.settings.run import load_settings


def parse_features(data, target):
    """The table as fitflow reads it: typed, with compound cells split, and without identifiers and leaks."""
    settings = load_settings(target=target)
    table = ingest_table(data, settings)
    stream, statistics = parse_table(table)
    rows = Rows.concatenate(list(stream))
    columns = rows.select_columns(prepare_data(table, stream, statistics, settings).screening.fields).columns
    frame = {
        n: pd.Categorical(v.map_levels(v.levels, "", object)) if isinstance(v, Labels) else v
        for n, v in columns.items()
    }
    return pd.DataFrame(frame), rows.target


def _get_category_names(x):
    return list(x.select_dtypes("category"))


def train_lightgbm(x, y):
    xt, xv, yt, yv = train_test_split(x, y, test_size=0.25, random_state=0)
    options = {"objective": "l2", "learning_rate": 0.03, "verbose": -1}
    stop = [lightgbm.early_stopping(100, verbose=False)]
    trial = lightgbm.train(options, lightgbm.Dataset(xt, yt), 5000, [lightgbm.Dataset(xv, yv)], callbacks=stop)
    return lightgbm.train(options, lightgbm.Dataset(x, y), trial.best_iteration)


def fit_lightgbm(x, y):
    names = [f"c{i}" for i in range(x.shape[1])]
    model = train_lightgbm(x.set_axis(names, axis=1), y)
    return lambda new: model.predict(new.set_axis(names, axis=1))


def fit_catboost(x, y):
    call_external_peer("fit_catboost", x, y)
    return partial(call_external_peer, "predict_catboost")


def fit_polynomial_ridge(x, y):
    """Degrees 1 to 3, raw or logged numbers, and the penalty, chosen on a quarter of the rows."""
    xt, xv, yt, yv = train_test_split(x, y, test_size=0.25, random_state=0)
    numbers = [name for name in x if name not in _get_category_names(x)]

    def make_transformer(degree, transform):
        scaled = [SimpleImputer(strategy="median"), FunctionTransformer(transform), StandardScaler()]
        powers = make_pipeline(*scaled, PolynomialFeatures(degree, include_bias=False), StandardScaler())
        return make_column_transformer(
            (powers, numbers), (OneHotEncoder(handle_unknown="ignore"), _get_category_names(x))
        )

    scores = {}
    for degree in (1, 2, 3)[: 3 if len(numbers) <= 12 else 2]:
        for transform in (None, np.arcsinh):
            expand = make_transformer(degree, transform).fit(xt)
            zt, zv = expand.transform(xt), expand.transform(xv)
            for alpha in (0.3, 1, 3, 10, 30, 100, 1000):
                scores[degree, transform, alpha] = np.mean((Ridge(alpha).fit(zt, yt).predict(zv) - yv) ** 2)
    degree, transform, alpha = min(scores, key=scores.get)
    return make_pipeline(make_transformer(degree, transform), Ridge(alpha)).fit(x, y).predict


PEERS = {"polynomial ridge": fit_polynomial_ridge, "LightGBM": fit_lightgbm, "CatBoost": fit_catboost}
