"""What a statement returned."""

import json
from typing import TYPE_CHECKING, Any

from skipstone import _native
from skipstone._errors import InvalidInputError

if TYPE_CHECKING:
    import numpy
    import pandas
    import polars
    import pyarrow


class Result:
    """Rows that can be read any number of times, also after the connection is closed.

    It is an Arrow stream, which any library that knows `__arrow_c_stream__` takes as it is.
    """

    def __init__(self, rows: "_native.Rows") -> None:
        self._rows = rows
        self._count: int
        self._count, columns = json.loads(_native.describe_result(rows))
        self.columns: list[str] = [name for name, _ in columns]
        self.types: list[str] = [sql_type for _, sql_type in columns]

    def __len__(self) -> int:
        return self._count

    def __repr__(self) -> str:
        columns = ", ".join(map(" ".join, zip(self.columns, self.types, strict=True)))
        return f"<skipstone.Result of {self._count} rows: {columns}>"

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return _native.result_stream(self._rows)

    def to_arrow(self) -> "pyarrow.Table":
        import pyarrow

        return pyarrow.table(self)

    def to_pandas(self) -> "pandas.DataFrame":
        return self.to_arrow().to_pandas()

    def to_polars(self) -> "polars.DataFrame":
        import polars

        return polars.DataFrame(self)

    def to_numpy(self) -> "dict[str, numpy.ndarray[Any, Any]]":
        """An array for each column. One with NULLs is a masked array, and keeps its type."""
        if len(set(self.columns)) < len(self.columns):
            raise InvalidInputError(f"Columns need names of their own here, but are {self.columns}")
        return dict(zip(self.columns, map(_to_numpy, self.to_arrow().columns), strict=True))

    def _first_row(self) -> dict[str, Any]:
        return dict(zip(self.columns, json.loads(_native.result_json(self._rows)), strict=True))


def _to_numpy(column: "pyarrow.ChunkedArray") -> "numpy.ndarray[Any, Any]":
    import numpy

    if column.null_count == 0:
        return column.to_numpy()
    # Arrow would turn integers into floats, and lose digits.
    present = column.drop_null().to_numpy()
    missing = column.is_null().to_numpy()
    values = numpy.zeros(len(column), present.dtype)
    values[~missing] = present
    return numpy.ma.masked_array(values, missing)
