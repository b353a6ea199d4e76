"""The same job written plainly with stock Prefect, pandera, scikit-learn and MLflow: the peer of `fitflow train`.

python benchmarks/stock_pipeline.py FILE [JOB]

It prints the flow's own seconds, without those of starting.
"""

import sys
import time

import common  # noqa: F401  (turns telemetry off)
import mlflow
import numpy as np
import pandas as pd
import pandera.pandas as pandera
from prefect import flow, task
from sklearn import linear_model as linear
from sklearn.compose import make_column_transformer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures, SplineTransformer, StandardScaler

RIDGES, ALPHAS = (0.1, 1, 10, 100, 1000), np.geomspace(1e-4, 1e-2, 5)
PENALISED = [*map(linear.Ridge, RIDGES), *map(linear.Lasso, ALPHAS), *map(linear.ElasticNet, ALPHAS)]
FOLDED = [linear.RidgeCV(RIDGES, cv=5), linear.LassoCV(alphas=ALPHAS), linear.ElasticNetCV(alphas=ALPHAS)]
# The degrees and the models of each job. Degree 0 stands for splines.
JOBS = {
    "search": ((1, 2), PENALISED),
    "smooth": ((0,), PENALISED[:5]),
    "cv": ((1, 2), FOLDED),
    "descent": ((1,), [linear.SGDRegressor(penalty=penalty) for penalty in (None, "l2", "l1", "elasticnet")]),
    "classes": ((1, 2), [linear.LogisticRegression(alpha=alpha, max_iter=1000) for alpha in RIDGES]),
}


@task
def ingest_table(path):
    return pd.read_csv(path, dtype={"zipcode": str}).drop(columns=["id", "date"], errors="ignore")


@task
def validate_table(table):
    return pandera.infer_schema(table).validate(table)


@task
def split_table(table, job):
    rest, test = train_test_split(table, test_size=0.2, random_state=0)
    parts = [*train_test_split(rest, test_size=0.25, random_state=0), rest, test]
    return [(part.drop(columns="price"), part.price if job == "classes" else np.log(part.price)) for part in parts]


def build_pipeline(x, degree, model):
    powers = make_pipeline(StandardScaler(), PolynomialFeatures(degree, include_bias=False), StandardScaler())
    categories = list(x.select_dtypes(exclude="number"))
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=bool(x[categories].nunique().sum() > 200))
    numbers = powers if degree else SplineTransformer(10, knots="quantile")
    return make_pipeline(make_column_transformer((levels, categories), remainder=numbers), model)


@task
def try_model(degree, model, train, validation):
    with mlflow.start_run(nested=True):
        score = build_pipeline(train[0], degree, model).fit(*train).score(*validation)
        mlflow.log_params({"degree": degree, "model": model})
        mlflow.log_metric("validation_score", score)
    return score


@flow
def train_model(path, job="search"):
    mlflow.search_experiments()  # opens the store
    start = time.perf_counter()
    training, validation, both, test = split_table(validate_table(ingest_table(path)), job)
    with mlflow.start_run():
        degrees, models = JOBS[job]
        # On a wide table, all the products would take many minutes.
        grid = [(degree, model) for degree in degrees for model in models if degree < 2 or both[0].shape[1] <= 30]
        scores = [try_model(*choice, training, validation) for choice in grid]
        best = build_pipeline(both[0], *grid[np.argmax(scores)]).fit(*both)
        mlflow.log_metric("test_score", best.score(*test))
        mlflow.sklearn.log_model(best, name="model", registered_model_name="stock", serialization_format="cloudpickle")
    print(time.perf_counter() - start)


if __name__ == "__main__":
    train_model(*sys.argv[1:])
