"""SQL from an argument, a file and standard input, as people really save it."""

import pytest

SCRIPT = (
    "-- a comment; with a semicolon\nSELECT 'one;\ntwo é' AS a;\n\n/* another; */ SELECT 2 AS a -- no end\n"
)
ROWS = [{"a": "one;\ntwo é"}, {"a": 2}]


def test_a_script_runs_from_an_argument_or_standard_input(warehouse):
    assert warehouse.rows("sql", SCRIPT) == ROWS
    assert warehouse.rows("sql", input=SCRIPT) == ROWS
    assert warehouse.rows("sql", "-f", "-", input=SCRIPT) == ROWS
    assert warehouse.rows("sql", input="") == []


@pytest.mark.parametrize(
    "saved",
    [SCRIPT, "\ufeff" + SCRIPT, SCRIPT.replace("\n", "\r\n"), SCRIPT.rstrip(), SCRIPT + ";;\n\n"],
    ids=["clean", "byte order mark", "windows line ends", "no last line end", "empty statements"],
)
def test_a_file_gives_the_same_rows_however_it_was_saved(warehouse, tmp_path, saved):
    (tmp_path / "a.sql").write_bytes(saved.encode())

    assert warehouse.rows("sql", "-f", tmp_path / "a.sql") == ROWS


def test_a_carriage_return_in_a_unix_file_is_data(warehouse, tmp_path):
    (tmp_path / "a.sql").write_bytes(b"SELECT 'a\r\nb' AS a;\n")

    assert warehouse.rows("sql", "-f", tmp_path / "a.sql") == [{"a": "a\r\nb"}]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_another_encoding_is_refused_before_anything_runs(warehouse, tmp_path, encoding):
    (tmp_path / "a.sql").write_bytes(SCRIPT.encode(encoding))

    done = warehouse.run("sql", "-f", tmp_path / "a.sql")

    assert (done.returncode, done.stdout) == (1, "")
    assert "a.sql is not UTF-8" in done.stderr


def test_a_failed_statement_is_located_and_later_ones_do_not_run(warehouse):
    done = warehouse.run(
        "sql", "CREATE TABLE t (a INT);\nINSERT INTO t VALUES (1);\n\nFROM nope;\nDROP TABLE t"
    )

    assert done.returncode == 5
    assert "error: statement 3 of 4, on line 4: " in done.stderr
    assert warehouse.sql("FROM t") == [{"a": 1}]
