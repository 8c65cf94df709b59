"""The functions for exploring agree with PySpark's, on New York's flights of 2013."""

import numpy as np
import pytest

from bench.demo.__main__ import unpack_flights

pytestmark = pytest.mark.slow

NUMBERS = ["dep_delay", "air_time", "distance", "month"]
MODELLED = "origin, carrier, dest, distance, hour, dep_delay, arr_delay"


@pytest.fixture(scope="module", autouse=True)
def flights(warehouse, tmp_path_factory):
    source = unpack_flights(tmp_path_factory.mktemp("flights"))
    warehouse.sql(f"CREATE TABLE flights AS FROM read_csv('{source}', nullstr = 'NA')")
    warehouse.sql(f"CREATE TABLE one_day AS SELECT {MODELLED} FROM flights WHERE month = 2 AND day = 8")


def test_summary(spark, lake):
    theirs = spark.table("flights").select(*NUMBERS, "tailnum").summary().toPandas().set_index("summary")
    ours = lake.sql("FROM table_summary('flights')").to_pandas().set_index("column_name")
    for name in NUMBERS:
        values = np.sort(lake.sql(f"SELECT {name} FROM flights WHERE {name} IS NOT NULL").to_numpy()[name])
        for figure in ("count", "mean", "stddev", "min", "max"):
            assert float(ours.loc[name, figure]) == pytest.approx(float(theirs.loc[figure, name]), rel=1e-9)
        for percent in (25, 50, 75):
            # Both promise a value whose rank is within one part in 10,000.
            low, high = np.quantile(
                values, [percent / 100 - 1e-4, percent / 100 + 1e-4], method="inverted_cdf"
            )
            assert low <= float(ours.loc[name, f"q{percent}"]) <= high
            assert low <= float(theirs.loc[f"{percent}%", name]) <= high
    for figure in ("count", "min", "max"):
        assert str(ours.loc["tailnum", figure]) == theirs.loc[figure, "tailnum"]


@pytest.mark.parametrize(("column", "support"), [("dest", 0.02), ("tailnum", 0.001), ("dep_delay", 0.02)])
def test_freq_items(spark, lake, column, support):
    [[theirs]] = spark.table("flights").freqItems([column], support).collect()
    ours = (
        lake.sql("SELECT item FROM freq_items('flights', [?], ?)", [column, support])
        .to_arrow()[0]
        .to_pylist()
    )
    true = lake.sql(f"SELECT {column}::VARCHAR FROM flights GROUP BY 1 HAVING count(*) >= {support} * 336776")
    frequent = set(true.to_arrow()[0].to_pylist())
    assert frequent and frequent <= set(ours) & {None if item is None else str(item) for item in theirs}


@pytest.mark.parametrize(
    "columns", [("origin", "carrier"), ("carrier", "month"), ("air_time", "origin"), ("origin", "air_time")]
)
def test_crosstab(spark, lake, columns):
    theirs = spark.table("flights").crosstab(*columns).toPandas().set_index("_".join(columns))
    ours = lake.sql("FROM crosstab('flights', ?, ?)", columns).to_pandas().set_index("_".join(columns))
    assert ours.to_dict() == theirs.to_dict()


def rows_of(features, labels):
    rows = np.column_stack([np.array(list(features)), np.array(labels, float)])
    return rows[np.lexsort(np.nan_to_num(rows, nan=-1e9).T)]


@pytest.mark.parametrize(
    ("formula", "invalid"),
    [
        ("arr_delay ~ distance + origin:carrier - 1", "error"),
        ("origin ~ carrier + dest + hour + 0", "error"),
        ("arr_delay ~ origin * distance + carrier:hour:origin", "error"),
        ("arr_delay ~ (origin + hour + distance)^2 - hour:distance", "error"),
        ("arr_delay ~ . - dest", "skip"),
        ("carrier ~ origin + dep_delay + origin:hour", "keep"),
    ],
)
def test_formula(spark, lake, formula, invalid):
    from pyspark.ml.feature import RFormula
    from skipstone.sklearn import Formula

    day = spark.table("one_day")
    theirs = RFormula(formula=formula, handleInvalid=invalid).fit(day).transform(day)
    attributes = theirs.schema["features"].metadata["ml_attr"]["attrs"].values()
    names = [name for _, name in sorted((each["idx"], each["name"]) for kind in attributes for each in kind)]
    features, labels = zip(*theirs.select("features", "label").collect(), strict=True)
    expected = rows_of((vector.toArray() for vector in features), labels)

    query = "SELECT *, feature_names(features) AS names FROM formula('one_day', ?, handle_invalid => ?)"
    ours = lake.sql(query, [formula, invalid]).to_pandas()
    assert list(ours["names"][0]) == names
    np.testing.assert_array_equal(rows_of(ours["features"], ours["label"]), expected)
    if invalid != "skip":
        rows = lake.sql("FROM one_day")
        fitted = Formula(formula, handle_invalid=invalid).fit(rows)
        assert list(fitted.get_feature_names_out()) == names
        np.testing.assert_array_equal(rows_of(fitted.transform(rows), fitted.label(rows)), expected)


def test_vector_slice(spark, lake):
    import skipstone.sklearn as ours
    from pyspark.ml import Pipeline
    from pyspark.ml.feature import RFormula, VectorSlicer
    from sklearn.pipeline import make_pipeline

    formula, chosen = (
        "hour ~ origin + distance + carrier",
        {"indices": [4, 0], "names": ["carrier_AA", "distance"]},
    )
    day = spark.table("one_day")
    stages = [RFormula(formula=formula), VectorSlicer(inputCol="features", outputCol="kept", **chosen)]
    expected = sorted(
        list(row.kept.toArray()) for row in Pipeline(stages=stages).fit(day).transform(day).collect()
    )
    query = "SELECT vector_slice(features, $indices, $names) FROM formula('one_day', $formula)"
    assert sorted(lake.sql(query, chosen | {"formula": formula}).to_arrow()[0].to_pylist()) == expected
    pipeline = make_pipeline(ours.Formula(formula), ours.VectorSlicer(**chosen)).set_output(
        transform="pandas"
    )
    assert (
        sorted(pipeline.fit_transform(lake.sql("FROM one_day").to_pandas()).to_numpy().tolist()) == expected
    )
