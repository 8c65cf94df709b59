"""Columns of the model test, and random values and conditions for them."""

from dataclasses import dataclass, replace

LONG = "a long prefix that outlasts bounds: "
INSTANTS = [
    "1969-12-31 18:00:00",
    "1969-12-31 23:59:59.999999",
    "1970-01-01 00:00:00",
    "2024-02-29 12:30:00.000400",
    "2024-02-29 13:00:00",
    "2030-12-31 23:30:00",
]
FLOATS = ["-inf", "-5", "-0.0", "0.0", "0.1", "2.5", "inf", "nan"]
VALUES = {
    "INTEGER": ["-2147483640", "-11", "-1", "0", "1", "7", "42", "2147483647"],
    "BIGINT": ["-9000000000000000000", "-10", "0", "1", "7", "6000000000"],
    "FLOAT": FLOATS,
    "DOUBLE": [*FLOATS, "1e300"],
    "DECIMAL(9,2)": ["-7.50", "-0.01", "0", "0.40", "3.25", "9999999.99"],
    "DECIMAL(18,2)": ["-7.50", "0", "3.25", "1234567890123456.78"],
    "DECIMAL(30,2)": ["-1234567890123456789012.34", "-0.01", "0", "3.25"],
    "VARCHAR": ["", "San Juan", "cargo", "carpet", "km/h", "null", "Åsa", LONG + "1", LONG + "2"],
    "BLOB": ["", r"\x00\x9C", "abc", r"\xFF\xFF\xFF\xFF"],
    "BOOLEAN": ["false", "true"],
    "DATE": ["1900-01-01", "1969-12-31", "1970-01-01", "2024-02-28", "2024-02-29", "2024-03-01"],
    "TIME": ["00:00:00", "09:00:00.000400", "23:59:59.999999"],
    "TIMESTAMP": INSTANTS,
    "TIMESTAMPTZ": INSTANTS,
    "UUID": [f"{digit}0000000-0000-4000-8000-000000000001" for digit in "027e"],
    "INTEGER[]": ["[]", "[1]", "[1, NULL, 3]", "[NULL]"],
    "MAP(VARCHAR, DOUBLE)": ["{}", "{a=1.5}", "{a=NULL, b=nan}"],
}
COLLECTIONS = ["INTEGER[]", "MAP(VARCHAR, DOUBLE)"]
WIDER = {
    "INTEGER": "BIGINT",
    "FLOAT": "DOUBLE",
    "DECIMAL(9,2)": "DECIMAL(18,2)",
    "DECIMAL(18,2)": "DECIMAL(30,2)",
}
NAMES = ["a", "b", "c", "d", "e", "f", "g", "h", "Mixed", "two words", "lot#no", "größe"]


@dataclass(frozen=True)
class Column:
    key: int  # stays the same under any name and type
    name: str
    type: str
    fields: tuple["Column", ...] = ()  # of a STRUCT
    initial: str = "NULL"  # in rows older than the column
    default: str = "NULL"
    parent: str = ""

    @property
    def quoted(self):
        return f'"{self.name}"'

    @property
    def path(self):
        return f"{self.parent}.{self.quoted}" if self.parent else self.quoted

    @property
    def sql_type(self):
        fields = ", ".join(f"{field.quoted} {field.sql_type}" for field in self.fields)
        return f"STRUCT({fields})" if fields else self.type

    @property
    def definition(self):
        default = "" if self.default == "NULL" else f" DEFAULT ({self.default})"
        return f"{self.quoted} {self.sql_type}{default}"

    @property
    def comparable(self):
        """Equal values of this have the same text: -0.0 becomes 0.0."""
        return f"({self.path} + 0)" if self.type in ("FLOAT", "DOUBLE") else self.path


ID = Column(0, "id", "BIGINT")  # unique, and never updated


def walk(columns, parent=""):
    """The columns and the fields within them."""
    for column in columns:
        placed = replace(column, parent=parent)
        yield placed
        yield from walk(column.fields, placed.path)


def scalars(columns):
    return [column for column in walk(columns) if not column.fields and column.type not in COLLECTIONS]


def edited(columns, key, edit):
    """With the column or field of that key replaced by the tuple that `edit` makes of it."""
    result = ()
    for column in columns:
        result += (
            edit(column) if column.key == key else (replace(column, fields=edited(column.fields, key, edit)),)
        )
    return result


def carried_over(column, earlier, parent=""):
    """The expression that reads `column` from a row which has the `earlier` columns."""
    source = next((replace(old, parent=parent) for old in earlier if old.key == column.key), None)
    if source is None or not column.fields:
        return f"({source.path if source else column.initial})::{column.sql_type}"
    fields = (f"{field.quoted}: {carried_over(field, source.fields, source.path)}" for field in column.fields)
    return f"CASE WHEN {source.path} IS NOT NULL THEN {{{', '.join(fields)}}} END"


def literal(random, column):
    return f"'{random.choice(VALUES[column.type])}'::{column.type}"


def varying(random, column, number):
    """An expression of an integer. It has runs and few values, so that statistics can tell files apart."""
    step = f"({number} // {random.choice([1, 1, 3, 40, 700])})"
    if column.fields:
        fields = ", ".join(f"{field.quoted}: {varying(random, field, number)}" for field in column.fields)
        return f"CASE WHEN {step} % {random.choice([2, 5, 10007])} <> 0 THEN {{{fields}}} END"
    choices = [literal(random, column) for _ in range(random.choice([1, 2, 2, 3, 5]))]
    if random.random() < 0.4:
        choices.insert(random.randrange(len(choices)), f"NULL::{column.type}")
    if random.random() < 0.15 and column.type in ("INTEGER", "BIGINT", "DOUBLE", "VARCHAR"):
        choices.append(f"({number} % 11)::{column.type}")
    cases = "".join(f" WHEN {index} THEN {choice}" for index, choice in enumerate(choices))
    return f"CASE {step} % {len(choices)}{cases} END"


def comparison(random, column, name):
    one, other = literal(random, column), literal(random, column)
    choices = [f"{name} {operator} {one}" for operator in ("=", "=", "<>", "<", "<=", ">", ">=")] + [
        f"{name} IS NULL",
        f"{name} IS NOT NULL",
        f"{name} IS DISTINCT FROM {one}",
        f"{name} BETWEEN {one} AND {other}",
        f"{name} IN ({one}, {other})",
        f"{name} NOT IN ({one}, {random.choice([other, other, 'NULL'])})",
        f"coalesce({name}, {one}) = {other}",
    ]
    if column.type == "VARCHAR":
        choices += [f"{name} LIKE 'car%'", f"{name} NOT LIKE 'carp%'", f"{name} LIKE '{LONG}1%'"]
    elif column.type in ("DATE", "TIMESTAMP", "TIMESTAMPTZ"):
        choices += [f"year({name}) = 1969", f"{name}::DATE = '2024-02-29'", f"month({name}) = 12"]
    elif column.type in WIDER:
        choices += [f"abs({name}) = 1", f"{name} > 0.05", f"{name}::DOUBLE < 2.5"]
    return random.choice(choices)


def condition(random, columns, ids, prefix="", depth=2):
    """`ids` are those of the table's rows."""
    roll = random.random()
    if depth > 0 and roll < 0.4:
        one, other = (condition(random, columns, ids, prefix, depth - 1) for _ in range(2))
        return random.choice(
            [f"({one} AND {other})", f"({one} AND {other})", f"({one} OR {other})", f"NOT ({one})"]
        )
    column = random.choice(list(walk(columns)))
    if column.key != ID.key and roll < 0.85:
        if column.fields or column.type in COLLECTIONS:
            return f"{prefix}{column.path} IS {random.choice(['NULL', 'NOT NULL'])}"
        return comparison(random, column, prefix + column.path)
    some = sorted(random.choices(ids or [0], k=3))
    return prefix + random.choice(
        [
            f"id = {some[0]}",
            f"id IN {tuple(some)}",
            f"id BETWEEN {some[0]} AND {some[1]}",
            f"id > {some[2]}",
            f"id % {random.choice([2, 7, 100])} = 1",
        ]
    )
