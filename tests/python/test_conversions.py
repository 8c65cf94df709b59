"""A result's values are the same in pandas and NumPy as in Arrow."""

import datetime
import math
import random

import numpy as np
import pandas as pd
import pytest
import skipstone

LEAVES = {
    "BIGINT": ["9007199254740993", "-9223372036854775807", "1"],
    "UBIGINT": ["18446744073709551615", "0"],
    "INTEGER": ["16777217", "-5"],
    "HUGEINT": ["12345678901234567890123456789"],
    "DECIMAL(38, 18)": ["12345678901234567.89"],
    "BOOLEAN": ["true", "false"],
    "TIMESTAMP_NS": ["'2024-01-01 00:00:00.000000001'"],
    "TIMESTAMPTZ": ["'2024-01-01 00:00:00.000001+05:30'"],
}


def random_column(draw, depth):
    """A type, and a function that spells a random value of it."""
    if depth == 0:
        kind = draw.choice(list(LEAVES))

        def spell():
            return f"({draw.choice(LEAVES[kind])})::{kind}"
    else:
        inner, item = random_column(draw, depth - 1)
        kind, shape = draw.choice(
            [
                (f"{inner}[]", "[{}, {}]"),
                (f"{inner}[2]", "array_value({}, {})"),
                (f"STRUCT(a {inner}, b {inner})", "{{'a': {}, 'b': {}}}"),
                (f"MAP(BIGINT, {inner})", "MAP {{9007199254740993: {}, 2: {}}}"),
            ]
        )

        def spell():
            return shape.format(item(), item())

    return kind, lambda: f"NULL::{kind}" if draw.random() < 0.2 else spell()


def plain(value):
    """As Arrow's to_pylist() would give it. A float here is an integer that has been changed."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | list | tuple) and value is not np.ma.masked:
        return [plain(item) for item in value]
    if value is None or value is pd.NA or value is pd.NaT or value is np.ma.masked:
        return None
    assert not isinstance(value, float | np.floating)
    return value.item() if isinstance(value, np.integer | np.bool_) else value


@pytest.mark.parametrize("seed", range(4))
def test_no_value_changes_at_any_depth(lake, seed):
    draw = random.Random(seed)
    for _ in range(30):
        kind, spell = random_column(draw, draw.randrange(4))
        result = lake.sql(f"FROM (VALUES ({spell()}), ({spell()}), ({spell()}))")
        expected = plain(result.to_arrow()[0].to_pylist())
        assert plain(list(result.to_pandas().iloc[:, 0])) == expected, kind
        if kind != "TIMESTAMPTZ":  # NumPy has no zones
            assert plain(result.to_numpy()["col0"]) == expected, kind


def test_only_the_columns_that_need_it_get_a_nullable_type(lake):
    frame = lake.sql(
        "FROM (VALUES (1, 9007199254740993, 0.5::DOUBLE, 'nan'::DOUBLE, [1]), (2, NULL, NULL, NULL, [2]))"
    ).to_pandas()
    assert list(map(str, frame.dtypes)) == ["int32", "Int64", "float64", "Float64", "object"]
    assert math.isnan(frame["col3"].array._data[0]) and frame["col3"].isna().tolist() == [False, True]
    assert frame["col4"][0].dtype == np.int32


def test_columns_of_one_name_each_keep_their_values(lake):
    frame = lake.sql("SELECT a, b AS a FROM (VALUES (9007199254740993, 1), (NULL, 2)) v(a, b)").to_pandas()
    assert plain(frame.astype(object).to_numpy()) == [[9007199254740993, 1], [None, 2]]


def test_types_that_arrow_cannot_hold_come_as_text(lake):
    result = lake.sql(
        "SELECT ?::UHUGEINT AS u, [u] AS l, '12:00:00+05'::TIMETZ AS t, 1 AS i", [str(2**128 - 1)]
    )
    assert plain(result.to_pandas().to_numpy()) == [[str(2**128 - 1), [str(2**128 - 1)], "12:00:00+05", 1]]


@pytest.mark.parametrize(
    "values",
    [
        pd.period_range("2020-01", periods=1, freq="M"),
        [datetime.date(2020, 1, 1), datetime.datetime(2020, 1, 1, 5)],
        [[pd.Timestamp("2020-01-01 00:00:00.000000001")]],
        [{"at": datetime.time(5, tzinfo=datetime.UTC)}],
        [datetime.datetime(2020, 1, 1), datetime.datetime(2020, 1, 1, tzinfo=datetime.UTC)],
    ],
    ids=["periods", "a time among dates", "nanoseconds", "an offset", "a zone among none"],
)
def test_times_that_pandas_would_hand_over_changed_are_refused(lake, values):
    with pytest.raises(skipstone.InvalidInputError, match="Column x"):
        lake.write("t", pd.DataFrame({"x": values}))
    assert lake.write("t", pd.DataFrame({"x": [datetime.date(2020, 1, 1), None]})) == 2
