"""table_summary, freq_items, crosstab, formula and the scalar functions, at their edges."""

import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
import skipstone
from scipy import stats


def rows(lake, query, parameters=()):
    return [tuple(row.values()) for row in lake.sql(query, parameters).to_arrow().to_pylist()]


def test_each_type_gets_the_figures_that_apply_to_it(lake):
    lake.sql("""CREATE TABLE t AS SELECT i::INT AS "it's", (i / 2)::DECIMAL(4, 1) AS d,
        (-i)::DECIMAL(30, 2) AS wide,
        DATE '2024-01-01' + i::INT AS day, 'n' || i AS total, i > 1 AS b, [i] AS l, NULL::FLOAT AS none
        FROM (VALUES (1), (2), (3), (6), (NULL)) v(i)""")
    deviation = math.sqrt(14 / 3)
    assert rows(lake, "SELECT * EXCLUDE (column_type) FROM table_summary('T')") == [
        ("it's", 4, 1, 3, pytest.approx(deviation), "1", "1", "2", "3", "6"),
        ("d", 4, 1, 1.5, pytest.approx(deviation / 2), "0.5", "0.5", "1.0", "1.5", "3.0"),
        ("wide", 4, 1, -3, pytest.approx(deviation), "-6.00", "-6.00", "-3.00", "-2.00", "-1.00"),
        ("day", 4, 1, None, None, "2024-01-02", "2024-01-02", "2024-01-03", "2024-01-04", "2024-01-07"),
        ("total", 4, 1, None, None, "n1", None, None, None, "n6"),
        ("b", 4, 1, None, None, "false", None, None, None, "true"),
        ("l", 5, 0, *[None] * 7),
        ("none", 0, 5, *[None] * 7),
    ]
    lake.sql("DELETE FROM t")
    assert set(rows(lake, "SELECT count, null_count, mean, q50 FROM table_summary('t')")) == {
        (0, 0, None, None)
    }


def test_a_summary_takes_nan_and_large_values(lake):
    lake.write("t", pa.table({"x": [-1, math.inf, math.nan, math.nan], "big": [1e15 + i for i in range(4)]}))
    x, big = rows(lake, "SELECT mean, stddev, q25, q50, q75 FROM table_summary('t')")
    assert math.isnan(x[0]) and x[2:] == ("-1.0", "inf", "nan")
    assert big[1] == pytest.approx(math.sqrt(5 / 3))


def test_quartiles_of_many_rows_are_near_their_ranks(lake):
    lake.sql("CREATE TABLE t AS SELECT i * 7919 % 2000000 AS i FROM range(2000000) r(i)")
    [found] = rows(lake, "SELECT q25::INT, q50::INT, q75::INT FROM table_summary('t')")
    assert found == pytest.approx((500000, 1000000, 1500000), abs=200)


@pytest.mark.parametrize(("seed", "support"), [(1, 0.1), (2, 0.01), (3, 0.001), (4, 0.0001)])
def test_no_frequent_item_is_missed_and_every_count_is_within_its_bounds(lake, seed, support):
    draw = np.random.default_rng(seed)
    values = np.concatenate([draw.zipf(1.5, 300000), np.arange(-300000, 0)])
    column = pa.array(values, mask=values == 2)
    lake.write("t", pa.table({"v": column}))
    counts = Counter(column.cast("string").to_pylist())
    found = {
        item: (low, high) for _, item, low, high in rows(lake, "FROM freq_items('t', ['v'], ?)", [support])
    }
    assert {item for item, count in counts.items() if count >= support * len(values)} <= set(found)
    assert found and all(low <= counts[item] <= high for item, (low, high) in found.items())
    assert min(counts[item] for item in found) >= 0.8 * support * len(values)


def test_an_item_exactly_at_the_support_is_found(lake):
    lake.sql(
        "CREATE TABLE t AS SELECT CASE WHEN i >= 7 THEN i ELSE 0 END AS a, NULL::DATE AS b "
        "FROM range(100) r(i)"
    )
    assert rows(lake, "FROM freq_items('t', ['a', 'B'], support => 0.07)") == [
        ("a", "0", 7, 7),
        ("b", None, 100, 100),
    ]


def test_values_of_any_kind_name_a_crosstabs_columns_and_a_transactions_rows_count(lake):
    values = ["", "A", "a", 'x"); --', "nul\0é", "null", None, None]
    lake.write("t", pa.table({"k": [1] * 7 + [None], "v": values, "f": [0.1, math.nan] * 4}))
    lake.sql("BEGIN; INSERT INTO t VALUES (1, 'new', 0.1)")
    result = lake.sql("FROM crosstab('t', 'k', 'v')")
    assert result.columns == ["k_v", "null", "(empty)", "A", "a_1", "new", "nul é", "null_1", 'x"); --']
    assert rows(lake, "FROM crosstab('t', 'k', 'v')") == [("1", *[1] * 8), ("null", 1, *[0] * 7)]
    assert rows(lake, "FROM crosstab('t', 'k', 'f')") == [("1", 5, 3), ("null", 0, 1)]


@pytest.mark.parametrize(("function", "distribution"), [("rand", stats.uniform), ("randn", stats.norm)])
def test_random_columns_follow_their_distributions(lake, function, distribution):
    lake.sql("SET threads = 1; SELECT setseed(0.5)")
    query = (
        f"SELECT {function}() AS fresh, {function}(1, i) AS a, {function}(2, i) AS b, "
        f"rand(1, 'k' || i) AS c FROM range(200000) r(i)"
    )
    columns = lake.sql(query).to_numpy()
    for name in ("fresh", "a", "b"):
        assert stats.kstest(columns[name], distribution.cdf).pvalue > 0.001
    a = columns["a"]
    for other in (columns["b"], columns["c"], np.roll(a, 1)):
        assert abs(np.corrcoef(a, other)[0, 1]) < 0.01


def test_a_key_has_one_value_at_any_thread_count_type_and_time_zone(lake):
    lake.sql("CREATE TABLE t AS FROM range(500000) r(i); OPTIMIZE t WITH (row_group_rows = 20000)")
    query = (
        "SELECT sum(hash(i, rand(7, i), randn(7, to_timestamp(i))))::VARCHAR, "
        "corr(rand(7, i), randn(7, i))::DECIMAL(3, 2) FROM t"
    )
    [first] = rows(lake, f"SET threads = 1; {query}")
    assert rows(lake, f"SET threads = 5; SET TimeZone = 'Asia/Tokyo'; {query}") == [first] and first[1] == 0
    [same] = rows(lake, "SELECT rand(7, 5::INT) a, rand(7, 5::BIGINT) b, rand(7, '5') c")
    # Users' samples rest on this very value.
    assert set(same) == {0.7091717535898118}
    assert rows(lake, "SELECT rand(7, NULL)") == [(None,)]


def test_the_strict_extremes_are_null_if_any_argument_is(lake):
    lake.sql("CREATE TABLE t AS FROM (VALUES (1, 2.5, 'b'), (3, NULL, 'a'), (NULL, NULL, NULL)) v(i, d, s)")
    query = (
        "SELECT greatest_strict(i, d, 2)::DOUBLE a, least_strict(i, d)::DOUBLE b, "
        "greatest(i, d)::DOUBLE c, greatest_strict(s, 'ab') e FROM t"
    )
    assert rows(lake, query) == [(2.5, 1, 2.5, "b"), (None, None, 3, "ab"), (None, None, None, None)]
    assert rows(lake, "SELECT least_strict(1, NULL) a, greatest_strict([1, NULL], [0]) b") == [
        (None, [1, None])
    ]
    assert rows(lake, "SELECT count(*) FROM t WHERE greatest_strict(i, d) IS NULL") == [(2,)]


@pytest.fixture
def cars(lake):
    lake.sql("""CREATE TABLE cars AS FROM (VALUES (1.0, 2, 'b', true, 5, DATE '2024-01-01'),
        (2.0, 3, 'a', false, NULL, NULL),
        (NULL, 4, 'b', true, 7, NULL)) v(y, "top speed", kind, ok, gap, sold)""")
    return lake


def test_a_formula_encodes_and_its_features_are_sliced(cars):
    source = "formula('cars', 'Y ~ `top speed`:kind + ok + kind - 1')"
    assert rows(cars, f"FROM {source}") == [
        ([2, 0, 1, 1, 0], 1),
        ([0, 3, 0, 0, 1], 2),
        ([4, 0, 1, 1, 0], None),
    ]
    sliced = f"SELECT vector_slice(features, [4], ['ok', 'top speed:kind_b']) AS f FROM {source}"
    assert rows(cars, f"SELECT f, feature_names(f) FROM ({sliced}) LIMIT 1") == [
        ([0, 1, 2], ["kind_a", "ok", "top speed:kind_b"])
    ]
    assert rows(cars, "FROM formula('cars', '~ gap', handle_invalid => 'skip')") == [([5], None), ([7], None)]
    cars.sql(f"CREATE TABLE stored AS FROM {source}")
    assert rows(cars, "SELECT vector_slice(features, [1, 0]) FROM stored") == [
        ([0, 2],),
        ([3, 0],),
        ([0, 4],),
    ]
    assert rows(cars, "SELECT vector_slice(l, [1]) FROM (VALUES (['a', 'b']), (NULL)) v(l)") == [
        (["b"],),
        (None,),
    ]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("formula('cars', 'y ~ ok + knd')", "There is no column knd\n\ny ~ ok + knd\n         ^"),
        ("formula('cars', 'y ~ ok +')", "Expected a column\n\ny ~ ok +\n        ^"),
        ("formula('cars', 'y = ok')", "Expected ~"),
        ("formula('cars', 'y ~ log(gap)')", "cannot call a function"),
        ("formula('cars', 'y ~ sold')", "sold is no number, boolean or text"),
        ("formula('cars', 'y ~ ok - ok')", "leaves no feature"),
        ("formula('cars', 'y ~ (ok)^0')", "whole number from 1"),
        ("formula('cars', 'y ~ ' || repeat('(', 999))", "nest at most 32"),
        ("formula('cars', 'y ~ .')", "The column gap has a NULL"),
        ("formula('cars', 'y ~ ok', handle_invalid => 'drop')", "not 'drop'"),
        ("formula('wide', '~ s:t')", "over 10000 features"),
        ("formula('cars', 'y ~ ok') SELECT vector_slice(features, ['ko'])", "There is no feature ko"),
        ("formula('cars', 'y ~ ok') SELECT vector_slice(features, [1])", "past the end of 1 features"),
        ("formula('cars', 'y ~ ok') SELECT vector_slice(features, [0], ['ok'])", "ok is chosen twice"),
        ("cars SELECT vector_slice([gap], [1])", "past the end"),
        ("cars SELECT vector_slice([gap], ['gap'])", "have no names"),
        ("cars SELECT vector_slice([1], [gap])", "constant list"),
        ("freq_items('cars', ['knd'])", 'no column knd\nDid you mean: "kind"'),
        ("freq_items('cars', ['kind'], 5)", "from 0.0001 to 1, not 5"),
        ("freq_items('cars', ['kind'], 0)", "not 0"),
        ("freq_items('cars', []::VARCHAR[])", "at least one column"),
        ("crosstab('wide', 't', 's')", "The column s has over 1000 distinct values"),
        ("table_summary(NULL::VARCHAR)", "cannot be NULL"),
        ("table_summary('cras')", "cras does not exist"),
    ],
)
def test_a_mistake_gets_a_message_that_points_at_it(cars, call, words):
    if "wide" in call:
        cars.sql("CREATE TABLE wide AS SELECT i::VARCHAR AS s, (i % 20)::VARCHAR AS t FROM range(1001) r(i)")
    with pytest.raises(skipstone.Error) as raised:
        cars.sql(f"FROM {call}")
    assert words in str(raised.value)
