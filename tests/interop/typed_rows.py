"""Awkward values of every type, and rows as text, in which form the engines' answers are compared."""

# Each column's SQL type and values. A table of them also has an `id`, and a last row of NULLs.
PRIMITIVES = {
    "bool": ("BOOLEAN", ["false", "true"]),
    "int": ("INTEGER", ["-2147483640", "-11", "-1", "0", "34", "2147483647"]),
    "long": ("BIGINT", ["-9223372036854775800", "-11", "0", "34", "9007199254740993", "9223372036854775807"]),
    "float": ("FLOAT", ["-inf", "-1.5", "0", "0.25", "1024.5", "inf"]),
    "double": ("DOUBLE", ["-inf", "-1e300", "0", "5e-324", "0.1", "inf"]),
    "dec9": ("DECIMAL(9,2)", ["-9999999.90", "-1.29", "-0.01", "0", "1.28", "14.20", "9999999.99"]),
    "dec18": ("DECIMAL(18,6)", ["-99999999999.999999", "-0.000001", "0", "0.000128", "999999999999.999999"]),
    "dec38": ("DECIMAL(38,10)", ["-" + "9" * 17 + ".5", "-0.0000000129", "0", "1", "9" * 17 + ".25"]),
    "date": ("DATE", ["1900-02-28", "1969-12-31", "1970-01-01", "2017-11-16", "2024-02-29", "2200-12-31"]),
    "time": ("TIME", ["00:00:00", "00:00:00.000001", "22:31:08", "23:59:59.999999"]),
    "ts": (
        "TIMESTAMP",
        ["1900-01-01 00:00:00", "1969-12-31 23:59:59.999999", "1970-01-01 00:00:00", "2017-11-16 22:31:08"],
    ),
    "tstz": (
        "TIMESTAMPTZ",
        ["1969-12-31 23:59:59.999999+00", "1970-01-01 00:00:00+00", "2023-12-31 17:30:00-08"],
    ),
    "string": (
        "VARCHAR",
        [
            "",
            " ",
            "a/b=c%20?#",
            "iceberg",
            "null",
            "z" * 40 + "a",
            "z" * 40 + "b",
            "日本語のテキスト",
            "🦆" * 20,
        ],
    ),
    "uuid": (
        "UUID",
        [
            "00000000-0000-0000-0000-000000000001",
            "7fffffff-ffff-ffff-ffff-ffffffffffff",
            "80000000-0000-0000-0000-000000000000",
            "f79c3e09-677c-4bbd-a479-3f349cb785e7",
        ],
    ),
    "binary": ("BLOB", ["", r"\x00", r"\x00\x01\x02\x03", "abc", r"\x80", r"\xFF" * 20]),
}

NESTED = {
    "struct": ("STRUCT(a INTEGER, b VARCHAR)", ["{a: 1, b: x}", "{a: NULL, b: NULL}", "{a: -5, b: é}"]),
    "list": ("BIGINT[]", ["[]", "[NULL]", "[1, NULL, 3]"]),
    "map": ("MAP(VARCHAR, DOUBLE)", ["{}", "{a=NULL}", "{a=1.5, b=nan}"]),
    "deep": (
        "STRUCT(tags MAP(INTEGER, STRUCT(days DATE[], price DECIMAL(9,2))[]), grid VARCHAR[][])",
        [
            "{tags: {1=[{days: [2020-01-01, NULL], price: 1}, NULL], 2=[], 3=NULL}, grid: [[a], [], NULL]}",
            "{tags: NULL, grid: []}",
        ],
    ),
}

COLUMNS = PRIMITIVES | NESTED


def literal(column, text):
    return f"'{text}'::{COLUMNS[column][0]}"


def select_rows(columns):
    """A query that gives each value of each column at least once, named c_<column>."""
    count = max(len(COLUMNS[column][1]) for column in columns)
    rows = [
        [str(row)] + [literal(c, COLUMNS[c][1][row % len(COLUMNS[c][1])]) for c in columns]
        for row in range(count)
    ]
    rows.append([str(count)] + ["NULL"] * len(columns))
    values = ", ".join(f"({', '.join(row)})" for row in rows)
    return f"SELECT * FROM (VALUES {values}) AS v(id, {', '.join(f'c_{column}' for column in columns)})"


def as_text(source):
    return f"SET TimeZone = 'UTC'; SELECT COLUMNS(*)::VARCHAR FROM {source} AS s ORDER BY s.id"


def duckdb_text(duck, source):
    """The rows of a query, or of an Arrow table, as stock DuckDB spells them."""
    if isinstance(source, str):
        return duck.sql(as_text(f"({source})")).to_arrow_table().to_pylist()
    duck.register("arrow_rows", source)
    return duckdb_text(duck, "FROM arrow_rows")
