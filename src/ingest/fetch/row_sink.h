// Gathers a database's rows into Arrow batches. Used by one thread at a time.
//
// It follows the rule of ingest/conversion.h. Nothing is rounded or cut unless the user named the type: a
// value that does not fit fails, naming its column.
#pragma once

#include <arrow/type_fwd.h>

#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "ingest/fetch/connection.h"
#include "ingest/text/cell_rule.h"

namespace skipstone::ingest {

// A source's column, and the table's that it goes to.
struct FetchedColumn {
  const DatabaseColumn* source = nullptr;
  iceberg::Field field;
  bool is_forced = false;  // the user named its type
  sql::TimeZone time_zone;

  // Whether the table's type is the source's, or a wider one. Otherwise values are converted from their text.
  bool is_direct() const;
  const std::string& sql() const { return is_direct() ? source->value_sql : source->text_sql; }
};

class ColumnSink {
 public:
  ColumnSink(const FetchedColumn& column, const iceberg::Type& type, arrow::ArrayBuilder& builder);

  const iceberg::Type& type() const { return rule_.type; }
  bool is_direct() const { return is_direct_; }

  void add_null();
  void add_text(std::string_view text);                          // for any primitive type
  void add_converted(const Value& value, iceberg::TypeId from);  // likewise
  // Each of these serves the types whose values are of its kind, and takes a value that fits.
  void add_integer(int64_t value);
  void add_real(double value);
  void add_decimal(Int128 unscaled);
  void add_bytes(std::string_view bytes);
  ColumnSink& add_list();  // returns the sink for its elements

  // `value` names it for the message.
  [[noreturn]] void refuse(std::string_view value) const;

 private:
  template <typename Builder, typename... Args>
  void append(Args... arguments);

  void add(const Value& value);

  const FetchedColumn& column_;
  CellRule rule_;
  bool is_direct_;
  arrow::ArrayBuilder& builder_;
  std::unique_ptr<ColumnSink> elements_;
};

class RowSink {
 public:
  using Consumer = std::function<void(const std::shared_ptr<arrow::RecordBatch>&)>;

  // The columns outlive the sink.
  RowSink(const std::vector<FetchedColumn>& columns, Consumer consume);
  ~RowSink();

  std::vector<ColumnSink>& columns() { return sinks_; }
  // After one value for each column. `bytes` is about their size.
  void end_row(size_t bytes) {
    bytes_ += bytes;
    if (++rows_ == kBatchRows || bytes_ >= kBatchBytes) flush();
  }
  void flush();

 private:
  static constexpr int64_t kBatchRows = 32'768;
  static constexpr size_t kBatchBytes = size_t{8} << 20;

  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
  std::vector<ColumnSink> sinks_;
  Consumer consume_;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
};

iceberg::Schema schema_of(const std::vector<FetchedColumn>& columns);

}  // namespace skipstone::ingest
