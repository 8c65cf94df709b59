"""The table, csv and jsonl formats."""

import csv
import io
import json
import subprocess
from decimal import Decimal

import pytest


def printed(warehouse, text, output_format="table"):
    command = warehouse.command("sql", text, "--format", output_format)
    return subprocess.run(command, capture_output=True, check=True).stdout.decode()


def test_a_table_lines_up_wide_characters_and_numbers(warehouse):
    query = (
        "FROM (VALUES ('日本', 1.5, true), ('naïve', 100.25, NULL), (NULL, NULL, false)) v(name, amount, ok)"
    )

    assert printed(warehouse, query).splitlines() == [
        "name  | amount | ok",
        "------+--------+------",
        "日本  |   1.50 | true",
        "naïve | 100.25 | NULL",
        "NULL  |   NULL | false",
        "(3 rows)",
    ]


def test_a_table_spells_out_control_characters(warehouse):
    query = "SELECT unnest([chr(27) || '[2J', 'a' || chr(10) || 'b' || chr(9) || chr(155)]) AS s"

    assert printed(warehouse, query).splitlines()[2:4] == [r"\x1b[2J", r"a\nb\t\u009b"]


def test_a_lone_wide_row_is_printed_downwards(warehouse):
    query = "SELECT 1 AS n, repeat('x', 130) AS long, 'a' || chr(10) || 'b' AS lines"

    assert printed(warehouse, query).splitlines() == [
        "n     | 1",
        "long  | " + "x" * 130,
        "lines | a",
        "      | b",
    ]


def test_a_plan_is_printed_as_it_is(warehouse):
    assert printed(warehouse, "EXPLAIN SELECT 1").startswith("╭─ Projection")


@pytest.mark.parametrize(
    ("output_format", "text"), [("table", "a\n-\n(0 rows)\n"), ("csv", "a\n"), ("jsonl", "")]
)
def test_no_rows(warehouse, output_format, text):
    assert printed(warehouse, "SELECT 1 AS a WHERE false", output_format) == text


@pytest.mark.parametrize(
    ("output_format", "text"),
    [("table", "2 rows changed\nn\n-\n2\n(1 row)\n"), ("csv", "n\n2\n"), ("jsonl", '{"n":2}\n')],
)
def test_only_a_table_tells_how_many_rows_changed(warehouse, output_format, text):
    script = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2); SELECT count(*) AS n FROM t"

    assert printed(warehouse, script, output_format) == text


def test_csv_quotes_what_it_must_and_tells_null_from_empty(warehouse):
    query = """SELECT NULL AS "a,b", '' AS e, 'say "hi"' AS q,
               'x' || chr(13) || chr(10) AS n, [1, 2] AS l, 1.50 AS d"""

    text = printed(warehouse, query, "csv")

    assert text == '"a,b",e,q,n,l,d\n,"","say ""hi""","x\r\n","[1, 2]",1.50\n'
    assert list(csv.reader(io.StringIO(text, newline="")))[1] == [
        "",
        "",
        'say "hi"',
        "x\r\n",
        "[1, 2]",
        "1.50",
    ]


def test_jsonl_gives_each_type_its_exact_value(warehouse):
    cases = {
        "NULL": None,
        "true": True,
        "9223372036854775807": 9223372036854775807,
        "170141183460469231731687303715884105727::HUGEINT": 170141183460469231731687303715884105727,
        "1234567890123456789012345678.0123456789": Decimal("1234567890123456789012345678.0123456789"),
        "0.1::DOUBLE": Decimal("0.1"),
        "0.1::FLOAT": Decimal("0.1"),
        "'a\"\\' || chr(10) || chr(0) || '🦆'": 'a"\\\n\0🦆',
        "DATE '2024-02-29'": "2024-02-29",
        "TIME '01:02:03.5'": "01:02:03.5",
        "TIMESTAMP '1969-12-31 23:59:59.999999'": "1969-12-31 23:59:59.999999",
        "TIMESTAMPTZ '2024-01-01 00:00:00+02'": "2023-12-31 22:00:00+00",
        "INTERVAL 3 DAY": "3 days",
        "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'": "f79c3e09-677c-4bbd-a479-3f349cb785e7",
        r"'\xFFa'::BLOB": r"\xFFa",
        "[1, NULL]": [1, None],
        "{'a': {'b': ['x']}, 'c': NULL}": {"a": {"b": ["x"]}, "c": None},
        "MAP {1: 2.5}": {"1": Decimal("2.5")},
    }
    columns = ", ".join(f"{value} AS c{index}" for index, value in enumerate(cases))

    row = json.loads(
        printed(warehouse, f"SET TimeZone = 'UTC'; SELECT {columns}", "jsonl"), parse_float=Decimal
    )

    assert dict(zip(cases, row.values(), strict=True)) == cases


def test_jsonl_stays_json_for_nan_and_infinity(warehouse):
    text = printed(warehouse, "SELECT 'nan'::DOUBLE AS a, ['inf'::FLOAT, '-inf'] AS b", "jsonl")

    row = json.loads(text, parse_constant=pytest.fail)

    assert [str(float(value)) for value in (row["a"], *row["b"])] == ["nan", "inf", "-inf"]


def test_jsonl_keeps_columns_of_the_same_name(warehouse):
    assert warehouse.sql('SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS "x""y"') == [
        {"a": 1, "a_2": 2, "a_1": 3, 'x"y': 4}
    ]


@pytest.mark.parametrize(("output_format", "extra_lines"), [("table", 3), ("csv", 1), ("jsonl", 0)])
def test_every_row_of_a_long_result_is_printed(warehouse, output_format, extra_lines):
    lines = printed(warehouse, "FROM range(300000)", output_format).splitlines()

    assert len(lines) == 300000 + extra_lines
    assert "299999" in "".join(lines[-2:])


def test_a_closed_pipe_ends_the_program_quietly(warehouse):
    command = warehouse.command("sql", "FROM range(1000000)")
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()

        assert (process.stderr.read(), process.wait()) == (b"", 1)
