#include "ingest/fetch/row_sink.h"

#include <arrow/api.h>
#include <arrow/util/utf8.h>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"
#include "iceberg/types/single_value.h"
#include "ingest/columns.h"
#include "ingest/conversion.h"

namespace skipstone::ingest {

using iceberg::TypeId;

bool FetchedColumn::is_direct() const {
  if (source->type.id == TypeId::kList && field.type.id == TypeId::kList) {
    return is_promotable(source->type.children[0].type, field.type.children[0].type);
  }
  return is_promotable(source->type, field.type);
}

ColumnSink::ColumnSink(const FetchedColumn& column, const iceberg::Type& type, arrow::ArrayBuilder& builder)
    : column_(column), rule_(CellRule::lenient(type)), is_direct_(column.is_direct()), builder_(builder) {
  // Where the type is the source's own, what a cast drops is only spelling, such as MySQL's ZEROFILL.
  rule_.is_forced = column.is_forced || (is_direct_ && column.source->is_typed);
  // A source's zoned times arrive in UTC.
  if (column.source->type.id != TypeId::kTimestampTz) rule_.time_zone = column.time_zone;
  if (type.id != TypeId::kList) return;
  elements_ = std::make_unique<ColumnSink>(column, type.children[0].type,
                                           *static_cast<arrow::ListBuilder&>(builder).value_builder());
}

template <typename Builder, typename... Args>
void ColumnSink::append(Args... arguments) {
  check(static_cast<Builder&>(builder_).Append(arguments...));
}

void ColumnSink::add_null() { check(builder_.AppendNull()); }

void ColumnSink::add_integer(int64_t value) {
  switch (type().id) {
    case TypeId::kBoolean:
      return append<arrow::BooleanBuilder>(value != 0);
    case TypeId::kInt:
      return append<arrow::Int32Builder>(static_cast<int32_t>(value));
    case TypeId::kDate:
      return append<arrow::Date32Builder>(static_cast<int32_t>(value));
    case TypeId::kLong:
      return append<arrow::Int64Builder>(value);
    case TypeId::kTime:
      return append<arrow::Time64Builder>(value);
    default:
      return append<arrow::TimestampBuilder>(value);
  }
}

void ColumnSink::add_real(double value) {
  if (type().id == TypeId::kFloat) return append<arrow::FloatBuilder>(static_cast<float>(value));
  append<arrow::DoubleBuilder>(value);
}

void ColumnSink::add_decimal(Int128 unscaled) {
  append<arrow::Decimal128Builder>(
      arrow::Decimal128(static_cast<int64_t>(unscaled >> 64), static_cast<uint64_t>(unscaled)));
}

void ColumnSink::add_bytes(std::string_view bytes) {
  if (type().id == TypeId::kString || type().id == TypeId::kBinary)
    return append<arrow::BinaryBuilder>(bytes);
  if (std::cmp_not_equal(bytes.size(), static_cast<arrow::FixedSizeBinaryBuilder&>(builder_).byte_width())) {
    refuse(show_cell(bytes));
  }
  append<arrow::FixedSizeBinaryBuilder>(bytes);
}

ColumnSink& ColumnSink::add_list() {
  append<arrow::ListBuilder>();
  return *elements_;
}

void ColumnSink::add_text(std::string_view text) {
  if (type().id == TypeId::kString && !arrow::util::ValidateUTF8(text)) {
    fail(ErrorKind::kInvalidInput,
         "Column {}: {} is not UTF-8. In a new table, --type {}=BLOB keeps the bytes", column_.field.name,
         show_cell(text), column_.field.name);
  }
  const bool is_raw_uuid = type().id == TypeId::kUuid && column_.source->type.id == TypeId::kBinary;
  if (rule_.is_text() || (is_raw_uuid && text.size() == 16)) return add_bytes(text);
  const std::optional<Value> value = rule_.read(text);
  // In a file, empty text is NULL. A database has a NULL of its own.
  if (!value || (value->is_null() && !column_.is_forced)) refuse(show_cell(text));
  add(*value);
}

void ColumnSink::add_converted(const Value& value, TypeId from) {
  const std::optional<Value> converted = convert_value(value, {.id = from}, rule_);
  if (!converted) refuse(iceberg::format_value(value, {.id = from}));
  add(*converted);
}

void ColumnSink::add(const Value& value) {
  switch (value.kind()) {
    case Value::Kind::kNull:
      return add_null();
    case Value::Kind::kInteger:
      return add_integer(value.as_integer());
    case Value::Kind::kReal:
      return add_real(value.as_real());
    case Value::Kind::kDecimal:
      return add_decimal(value.as_decimal());
    case Value::Kind::kBytes:
      return add_bytes(value.as_bytes());
  }
}

void ColumnSink::refuse(std::string_view value) const {
  if (!is_direct_ && !column_.is_forced && is_promotable(column_.field.type, column_.source->type)) {
    fail(ErrorKind::kInvalidInput,
         "Column {}, {} at the source: {} does not fit the table's type, {}. --add-columns (add_columns => "
         "true) widens it",
         column_.field.name, column_.source->declared_type, value, column_.field.type.to_string());
  }
  fail(ErrorKind::kInvalidInput,
       "Column {0}, {1} at the source: {2} does not fit the type {3}. Correct the row, leave it out with "
       "--where, or fetch into a new table with another type, as in --type {0}=VARCHAR",
       column_.field.name, column_.source->declared_type, value, column_.field.type.to_string());
}

RowSink::RowSink(const std::vector<FetchedColumn>& columns, Consumer consume)
    : builder_(check(arrow::RecordBatchBuilder::Make(iceberg::to_arrow(schema_of(columns)),
                                                     arrow::default_memory_pool(), 0))),
      consume_(std::move(consume)) {
  arrow::util::InitializeUTF8();
  sinks_.reserve(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) {
    sinks_.emplace_back(columns[i], columns[i].field.type, *builder_->GetField(static_cast<int>(i)));
  }
}

RowSink::~RowSink() = default;

void RowSink::flush() {
  if (std::exchange(rows_, 0) == 0) return;
  bytes_ = 0;
  consume_(check(builder_->Flush()));
}

iceberg::Schema schema_of(const std::vector<FetchedColumn>& columns) {
  iceberg::Schema schema;
  for (const FetchedColumn& column : columns) schema.fields.push_back(column.field);
  return schema;
}

}  // namespace skipstone::ingest
