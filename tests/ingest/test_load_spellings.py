"""A file as people save it gives the table of a clean one, or a message that names the cause."""

import pytest

CLEAN = """id,name,zip,price,day
1,"Müller, Anna",01067,1234.5,2024-03-01
2,Bo,10115,-0.25,2024-03-25
3,,20095,7,2023-12-02
"""
ROWS = [
    {"id": 1, "name": "Müller, Anna", "zip": "01067", "price": 1234.5, "day": "2024-03-01"},
    {"id": 2, "name": "Bo", "zip": "10115", "price": -0.25, "day": "2024-03-25"},
    {"id": 3, "name": None, "zip": "20095", "price": 7, "day": "2023-12-02"},
]
EUROPEAN = """id;name;zip;price;day
1;Müller, Anna;01067;1.234,5;01.03.2024
2;Bo;10115;-0,25;25.03.2024
3;;20095;7;02.12.2023
"""


def with_days(*days):
    text = CLEAN
    for row, day in zip(ROWS, days, strict=True):
        text = text.replace(row["day"], day)
    return text


SAVED = {
    "clean": CLEAN.encode(),
    "semicolons and decimal commas": EUROPEAN.encode(),
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR alone": CLEAN.replace("\n", "\r").encode(),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "Excel's sep line": ("sep=;\n" + EUROPEAN).encode(),
    "a title": ("Sales report\nExported today\n\n" + CLEAN).encode(),
    "a padded title": ("Sales report,,,,\n,,,,\n" + CLEAN).encode(),
    "empty rows": (CLEAN.replace("\n2,", "\n\n,,,,\n2,") + ",,,,\n\n").encode(),
    "an empty last column": CLEAN.replace("\n", ",\n").encode(),
    "no last line end": CLEAN.rstrip().encode(),
    "spaces after commas": CLEAN.replace(", ", "_").replace(",", ", ").replace("_", ", ").encode(),
    "thousands": CLEAN.replace("1234.5", '"1,234.5"').encode(),
    "month first": with_days("3/1/2024", "3/25/2024", "12/2/2023").encode(),
    "month names": with_days("1-Mar-2024", '"March 25, 2024"', "2 DEC 2023").encode(),
    "weekdays": with_days('"Fri, 01 Mar 2024"', '"Monday, March 25, 2024"', '"Sat, 2023-12-02"').encode(),
}


@pytest.fixture
def load(warehouse, tmp_path):
    def run(content, *options):
        (tmp_path / "a.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return warehouse.run("load", "t", "a.csv", *options, cwd=tmp_path)

    return run


@pytest.mark.parametrize("way", SAVED)
def test_a_saved_file_gives_the_clean_table(warehouse, load, way):
    done = load(SAVED[way])
    assert done.returncode == 0, done.stderr
    assert warehouse.sql("FROM t ORDER BY id") == ROWS


@pytest.mark.parametrize(
    ("content", "options", "value"),
    [
        ("n,v\n1,01/02/2024\n", ["--date-order", "day-first"], "2024-02-01"),
        ("n;v\n1;1.234\n", ["--decimal-separator", ","], 1234),
        ('n,v\n1,"1,234"\n', ["--decimal-separator", "."], 1234),
        ("n,v\n1,é\n".encode("cp1252"), ["--encoding", "windows-1252"], "é"),
        ("n,v\n1,5\n2,5\n3,5\n4,five\n", ["--null", "five"], 5),
        ("n,v\n1,5\n2,5\n3,5\nTotal\n", ["--skip-footer", "1"], 5),
        ("n;v\n1;555.123.456\n", ["--type", "v=VARCHAR"], "555.123.456"),
        ('n\tv\n1\t"a\n2\tb\n3\tc"\n4\td\n', ["--option", "quote="], '"a'),
        ('n,v\n1,"a\n2,b"\n', ["--option", 'quote="'], "a\n2,b"),
        ("1,5\n2,6\n", ["--no-header"], 5),
        (
            "n,v\n1,2024-03-01 09:00:00+09\n2,2024-03-01 09:00:00\n",
            ["--type", "v=TIMESTAMPTZ"],
            "2024-03-01 00:00:00+00",
        ),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(warehouse, load, content, options, value):
    refused = load(content)
    assert refused.returncode == 1 and options[0] in refused.stderr and "a.csv line" in refused.stderr
    assert load(content, *options).returncode == 0
    assert warehouse.value("SET TimeZone = 'UTC'; SELECT #2 FROM t ORDER BY #1 LIMIT 1") == value


@pytest.mark.parametrize(
    ("usual", "last", "expected"),
    [
        ("7", "007", ["VARCHAR", "7", "007"]),
        ("7", "7.5", ["DOUBLE", "7.0", "7.5"]),
        ("7", "12345678901234567890", ["DECIMAL(38,0)", "7", "12345678901234567890"]),
        ("", "5", ["BIGINT", None, "5"]),
        ("7", "NA", ["BIGINT", "7", None]),
        ("NA", "Norway", ["VARCHAR", "NA", "Norway"]),
        ("01/02/2024", "01/13/2024", ["DATE", "2024-01-02", "2024-01-13"]),
        ("2024-03-01", "2024-03-01 12:30:00", ["TIMESTAMP", "2024-03-01 00:00:00", "2024-03-01 12:30:00"]),
    ],
)
def test_the_last_row_of_a_long_file_has_its_say_in_the_type(warehouse, load, usual, last, expected):
    done = load("n,v\n" + f"1,{usual}\n" * 25_000 + f"2,{last}\n")
    assert done.returncode == 0, done.stderr
    values = "typeof(any_value(v)), min(v::VARCHAR) FILTER (n = 1), min(v::VARCHAR) FILTER (n = 2)"
    assert warehouse.value(f"SELECT [{values}] FROM t") == expected


@pytest.mark.parametrize("load_of", ["7", "0,5"])
def test_an_ip_address_between_semicolons_stays_text(warehouse, load, load_of):
    load(f"host;ip;load\na;192.168.100.200;{load_of}\n")
    assert warehouse.value("SELECT ip FROM t") == "192.168.100.200"


def test_an_ip_address_among_plain_numbers_stays_text(warehouse, load):
    load("host;ip\na;10.100.200.100\nb;0\nc;0\n")
    assert warehouse.value("SELECT max(ip) FROM t") == "10.100.200.100"


def test_a_stray_quote_far_down_is_named_and_prose_between_quotes_is_not(warehouse, load):
    rows = "n,v\n" + "1,a\n" * 25_000
    assert "line 25002: a quote starts a cell that ends on line 25003" in load(rows + '2,"b\n3,c"\n').stderr
    assert load(rows + '2,"Dear Bo\nthanks,Al"\n3,"5\n6, 7"\n').returncode == 0
    assert warehouse.value("SELECT count(*) FROM t") == 25_002


def test_a_space_within_quotes_outlasts_the_one_after_each_separator(warehouse, load):
    load('n, v\n1, " a"\n2, b\n')
    assert warehouse.value("SELECT list(v) FROM t") == [" a", "b"]


def test_an_empty_row_far_down_is_left_out_and_reported(warehouse, load):
    done = load("n,v\n" + "1,a\n" * 25_000 + " , \n2,b\n")
    assert "empty rows left out: 1" in done.stderr
    assert warehouse.value("SELECT count(*) FROM t") == 25_001


def test_an_empty_line_of_a_single_column_is_a_null(warehouse, load):
    load("v\n1\n\n2\n\n")
    assert warehouse.value("SELECT list(v) FROM t") == [1, None, 2]


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["01.02.24"], ["--date-format", "%d.%m.%y"], ["2024-02-01"]),
        (["1-Mar-24"], ["--date-format", "%-d-%b-%y"], ["2024-03-01"]),
        (["$1,234.50", "-$2", "($3.25)", "4-", "5 €"], ["--type", "v=DOUBLE"], [1234.5, -2, -3.25, -4, 5]),
        ([None], ["--type", "v=DATE"], [None]),
    ],
    ids=["two-digit years", "and a month's name", "accounts", "no values"],
)
def test_a_column_left_as_text_names_the_option_that_types_it(warehouse, load, cells, options, values):
    content = "n\tv\n" + "".join(f"{n}\t{cell or ''}\n" for n, cell in enumerate(cells))
    assert options[0] in load(content).stderr
    assert warehouse.value("SELECT list(v ORDER BY n) FROM t; DROP TABLE t") == cells
    load(content, *options)
    assert warehouse.value("SELECT list(v ORDER BY n) FROM t") == values
