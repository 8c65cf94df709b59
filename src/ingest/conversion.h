// The one rule for values on their way into a table: a value is stored as it was given, or it is refused.
//
// It holds for every way in, and at any depth of nesting. A value may change its type where it reads back
// equal: 2.0 fits an integer column, and 2.5 does not. Text is judged by a CellRule, and a value of another
// type by the same rule, applied to its exact spelling. Thread-safe.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "ingest/columns.h"
#include "ingest/text/cell_rule.h"

namespace skipstone::ingest {

// A value that does not fit its column.
class Misfit : public Error {
 public:
  Misfit(const std::string& message, size_t index) : Error(ErrorKind::kInvalidInput, message), index(index) {}

  size_t index;  // among the cells that were given
};

// A value of the primitive type `from` as one of the rule's type. Nothing when it would change.
std::optional<Value> convert_value(const Value& value, const iceberg::Type& from, const CellRule& to);

// Gathers text as an array of the rule's type. Used by one thread at a time.
class TextConverter {
 public:
  // `column` is the name that messages give. The rule outlives the converter.
  TextConverter(const CellRule& rule, std::string column, bool is_required);
  TextConverter(TextConverter&& other) noexcept;
  ~TextConverter();

  // A cell whose data() is null is NULL. The text is UTF-8. Throws Misfit.
  void append(std::span<const std::string_view> cells);
  void reserve_times(int64_t factor);  // room for that many times as much again, to save growing step by step
  std::shared_ptr<arrow::Array> finish();

 private:
  template <typename Builder, typename Read>
  void append_as(std::span<const std::string_view> cells);
  void append_strings(std::span<const std::string_view> cells);
  // For a cell that gave no value: fails unless it is a NULL that the column allows.
  void check_null(std::string_view cell, size_t index) const;

  const CellRule& rule_;
  std::string column_;
  bool is_required_;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
};

struct ConversionOptions {
  bool is_forced = false;      // the user named the column's type, which is a cast: see CellRule
  TimeZone time_zone;          // of times that have none
  bool escapes_bytes = false;  // strings spell bytes as SQL does, with \x00, since they are from a text file
};

// Any Arrow array as the column `to`, in the form of iceberg/types/arrow_schema.h. Fields of structs match by
// name, and one that the array lacks gets its default. Fails, naming the column and the value, where a value
// would change, a field would be dropped, or a required one is NULL.
std::shared_ptr<arrow::Array> convert_array(const std::shared_ptr<arrow::Array>& array,
                                            const iceberg::Field& to, const ConversionOptions& options);

// The same for each column of the schema, which takes the batch's of its name, or else its default. The batch
// has no others. Columns among `named_types` are forced.
std::shared_ptr<arrow::RecordBatch> convert_batch(const arrow::RecordBatch& batch, const iceberg::Schema& to,
                                                  ConversionOptions options,
                                                  const TypeOverrides& named_types = {});

}  // namespace skipstone::ingest
