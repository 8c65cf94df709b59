"""The transformers keep what they were fitted to, and serve model selection."""

import pickle

import pandas as pd
import polars as pl
import pytest
import skipstone
from skipstone.sklearn import Formula, VectorSlicer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

TRAINING = {"y": ["no", "yes", "yes"], "x": [1, 2, 3], "kind": ["b", "a", "b"]}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_the_encoding_is_that_of_the_fitted_rows(make):
    fitted = pickle.loads(pickle.dumps(Formula("y ~ . - 1").fit(make(TRAINING))))
    assert fitted.get_feature_names_out().tolist() == ["x", "kind_b", "kind_a"]
    assert fitted.transform(make({"kind": ["a", "a"], "x": [7, 8]})).tolist() == [[7, 0, 1], [8, 0, 1]]
    assert fitted.label(make(TRAINING)).tolist() == [1, 0, 0]


def test_unseen_values_are_refused_or_kept():
    unseen = pd.DataFrame({"x": [1, 2], "kind": pd.Categorical(["a", "z"])}, index=[5, 9])
    with pytest.raises(skipstone.InvalidInputError, match="Row 1 of the column kind is 'z'"):
        Formula("~ kind").fit(pd.DataFrame(TRAINING)).transform(unseen)
    kept = Formula("~ kind", handle_invalid="keep").fit(pd.DataFrame(TRAINING))
    assert kept.transform(unseen).tolist() == [[0, 1], [0, 0]]
    with pytest.raises(skipstone.InvalidInputError, match="needs the column kind"):
        kept.transform(unseen[["x"]])


@pytest.mark.parametrize(
    ("slicer", "words"),
    [
        (VectorSlicer([2]), "index 2"),
        (VectorSlicer(names=["z"]), "no feature z"),
        (VectorSlicer([0], ["a"]), "twice"),
        (VectorSlicer(), "at least one"),
    ],
)
def test_a_wrong_choice_of_features_is_named(slicer, words):
    with pytest.raises(skipstone.InvalidInputError, match=words):
        slicer.fit(pd.DataFrame({"a": [1.0], "b": [2.0]}))


def test_a_grid_search_finds_the_formula_that_made_the_rows(lake):
    lake.sql("""CREATE TABLE t AS SELECT randn(1, i) AS x, ['p', 'q', 'r'][i % 3 + 1] AS kind,
        x * (i % 3) + randn(2, i) / 10 AS y FROM range(600) r(i)""")
    frame = lake.sql("FROM t").to_pandas()
    grid = {"formula__formula": ["~ x + kind", "~ x:kind"], "vectorslicer__indices": [[0], [1, 2]]}
    pipeline = make_pipeline(Formula("~ x"), VectorSlicer(), LinearRegression())
    search = GridSearchCV(
        pipeline, grid, cv=[(list(range(300)), list(range(300, 600)))], error_score="raise"
    ).fit(frame, frame["y"])
    assert search.best_params_ == {"formula__formula": "~ x:kind", "vectorslicer__indices": [1, 2]}
    assert search.best_estimator_[-1].coef_ == pytest.approx([1, 2], abs=0.05)
