"""formula() and vector_slice() as scikit-learn transformers, which keep what they were fitted to."""

import json
import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy
import pyarrow
import pyarrow.compute
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from skipstone import _native
from skipstone._errors import InvalidInputError

__all__ = ["Formula", "VectorSlicer"]


class Formula(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Features from an R-style formula, such as "y ~ a + b:c - 1", encoded as Spark's RFormula does.

    It takes a result, or a frame of pandas, Polars or pyarrow. NULL, NaN and text that it was not fitted to
    are errors. With handle_invalid="keep" they are NaN, and one more level.
    """

    def __init__(self, formula: str, *, handle_invalid: Literal["error", "keep"] = "error") -> None:
        self.formula = formula
        self.handle_invalid = handle_invalid

    def fit(self, X: Any, y: Any = None) -> "Formula":
        if self.handle_invalid not in ("error", "keep"):
            raise InvalidInputError(
                f"handle_invalid must be 'error' or 'keep', not {self.handle_invalid!r}. "
                "A transformer cannot skip rows, so filter them in SQL"
            )
        table = _table_of(X)
        names = table.column_names

        def counts_json(column: int) -> str:
            counted = table[column].cast(pyarrow.large_string()).drop_null().value_counts()
            return json.dumps(dict(zip(*(part.to_pylist() for part in counted.flatten()), strict=True)))

        columns = json.dumps([(field.name, _kind_of(field.type)) for field in table.schema])
        found = json.loads(
            _native.encode_formula(self.formula, columns, self.handle_invalid == "keep", counts_json)
        )
        self.levels_: dict[str, list[str]] = {names[column]: levels for column, levels in found["levels"]}
        self.label_: str | None = None if found["label"] is None else names[found["label"]]
        self.feature_names_in_ = numpy.array(names, object)
        self.n_features_in_ = len(names)
        self._encoding = found
        return self

    def transform(self, X: Any) -> Any:
        """A row of features for each row. The label's column may be missing."""
        check_is_fitted(self)
        table = _table_of(X)
        inputs = {
            place: self._encoded(table, self.feature_names_in_[place]) for place in self._encoding["inputs"]
        }
        features = numpy.zeros((len(table), len(self._encoding["names"])))
        for first, width, numbers, texts in self._encoding["terms"]:
            places = sum((inputs[column] * stride for column, stride in texts), numpy.zeros(len(table), int))
            values = numpy.ones(len(table))
            for column in numbers:
                values *= inputs[column]
            rows = numpy.flatnonzero(places < width)
            features[rows, first + places[rows]] = values[rows]
        return features

    def label(self, X: Any) -> Any:
        """The left side of the formula as floats, a text being its level. A missing number is NaN."""
        check_is_fitted(self)
        if self.label_ is None:
            raise InvalidInputError(f"The formula {self.formula} has no label")
        return self._encoded(_table_of(X), self.label_, self.label_ not in self.levels_).astype(float)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self)
        return numpy.array(self._encoding["names"], object)

    def _encoded(self, table: pyarrow.Table, name: str, may_be_missing: bool = False) -> Any:
        if name not in table.column_names:
            raise InvalidInputError(
                f"The formula needs the column {name}, but the rows have {table.column_names}"
            )
        column = table[name]
        levels = self.levels_.get(name)
        kind = "number" if levels is None else "text"
        if _kind_of(column.type) != kind and column.null_count < len(column):
            raise InvalidInputError(
                f"The column {name} was a {kind} when the formula was fitted, but is {column.type}"
            )
        if levels is None:
            values = column.cast(pyarrow.float64(), safe=False).to_numpy()
            invalid = numpy.isnan(values)
        else:
            text = pyarrow.large_string()
            places = pyarrow.compute.index_in(column.cast(text), pyarrow.array(levels, text))
            values = places.fill_null(len(levels)).to_numpy()
            invalid = values == len(levels)
        if self.handle_invalid == "error" and not may_be_missing and invalid.any():
            row = int(invalid.argmax())
            raise InvalidInputError(
                f"Row {row} of the column {name} is {column[row].as_py()!r}, which has no encoding. "
                'Pass handle_invalid="keep"'
            )
        return values


class VectorSlicer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Some of the features: those at `indices`, from 0, and then those with `names`.

    Names come from a data frame's columns. In a pipeline, `set_output(transform="pandas")` passes them on.
    """

    def __init__(self, indices: Sequence[int] = (), names: Sequence[str] = ()) -> None:
        self.indices = indices
        self.names = names

    def fit(self, X: Any, y: Any = None) -> "VectorSlicer":
        validate_data(self, X, ensure_all_finite=False)
        places = [operator.index(index) for index in self.indices]
        for index in places:
            if not 0 <= index < self.n_features_in_:
                raise InvalidInputError(
                    f"The index {index} is not one of {self.n_features_in_} features, from 0"
                )
        known = list(getattr(self, "feature_names_in_", []))
        for name in [self.names] if isinstance(self.names, str) else self.names:
            if name not in known:
                hint = f"There are {known}" if known else 'To have names, call set_output(transform="pandas")'
                raise InvalidInputError(f"There is no feature {name}. {hint}")
            places.append(known.index(name))
        if not places or len(set(places)) < len(places):
            raise InvalidInputError(f"Choose at least one feature, and none twice, not those at {places}")
        self.places_ = places
        return self

    def transform(self, X: Any) -> Any:
        check_is_fitted(self, "places_")
        return validate_data(self, X, ensure_all_finite=False, reset=False)[:, self.places_]

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        check_is_fitted(self, "places_")
        if input_features is None:
            input_features = getattr(self, "feature_names_in_", [f"x{i}" for i in range(self.n_features_in_)])
        return numpy.array(input_features, object)[self.places_]


def _table_of(frame: Any) -> pyarrow.Table:
    # pandas would add its index as a column, which "." would take for a feature.
    if hasattr(frame, "reset_index"):
        frame = frame.reset_index(drop=True)
    if not hasattr(frame, "__arrow_c_stream__"):
        raise InvalidInputError(f"A formula needs named columns, which a {type(frame).__name__} lacks")
    return pyarrow.table(frame)


def _kind_of(column_type: pyarrow.DataType) -> str:
    types = pyarrow.types
    if types.is_dictionary(column_type):
        return _kind_of(column_type.value_type)
    if any(test(column_type) for test in (types.is_string, types.is_large_string, types.is_string_view)):
        return "text"
    numeric = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean)
    return "number" if any(test(column_type) for test in numeric) else "other"
