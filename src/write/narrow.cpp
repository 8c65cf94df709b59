#include "write/narrow.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "base/value.h"

namespace skipstone::write {
namespace {

using Type = std::shared_ptr<arrow::DataType>;

bool is_narrowable(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DECIMAL128)
    return static_cast<const arrow::DecimalType&>(type).precision() <= 18;
  return arrow::is_signed_integer(type.id()) || arrow::is_temporal(type.id());
}

// Calls `use` with the column's values, as a pointer to integers of their width.
void with_values(const arrow::ArrayData& column, const auto& use) {
  switch (column.type->byte_width()) {
    case 1:
      return use(column.GetValues<int8_t>(1));
    case 2:
      return use(column.GetValues<int16_t>(1));
    case 4:
      return use(column.GetValues<int32_t>(1));
    case 8:
      return use(column.GetValues<int64_t>(1));
    default:
      return use(column.GetValues<arrow::BasicDecimal128>(1));
  }
}

int64_t integer_of(int64_t value) { return value; }
int64_t integer_of(const arrow::BasicDecimal128& value) { return static_cast<int64_t>(value.low_bits()); }

Type narrowest_type(const arrow::ArrayData& column) {
  uint64_t magnitudes = 0;
  with_values(column, [&](const auto* values) {
    uint64_t bits = 0;
    for (const auto& stored : std::span(values, column.length)) {
      const int64_t value = integer_of(stored);
      bits |= static_cast<uint64_t>(value) ^ static_cast<uint64_t>(value) << 1;
    }
    magnitudes = bits;
  });
  const int bits = std::bit_width(magnitudes);
  return bits <= 8    ? arrow::int8()
         : bits <= 16 ? arrow::int16()
         : bits <= 32 ? arrow::int32()
                      : arrow::int64();
}

template <typename To>
void convert(std::span<const Stretch> stretches, int index, uint8_t* bytes) {
  auto* out = reinterpret_cast<To*>(bytes);
  for (const Stretch& stretch : stretches) {
    with_values(*stretch.batch->column_data()[index], [&](const auto* values) {
      out = std::transform(values + stretch.offset, values + stretch.offset + stretch.rows, out,
                           [](const auto& value) { return static_cast<To>(integer_of(value)); });
    });
  }
}

std::shared_ptr<arrow::Buffer> joined_validity(std::span<const Stretch> stretches, int index, int64_t rows) {
  const auto has_nulls = [&](const Stretch& stretch) {
    return stretch.batch->column_data()[index]->MayHaveNulls();
  };
  if (std::ranges::none_of(stretches, has_nulls)) return nullptr;
  const std::shared_ptr<arrow::Buffer> bits = check(arrow::AllocateEmptyBitmap(rows));
  int64_t row = 0;
  for (const Stretch& stretch : stretches) {
    const arrow::ArrayData& column = *stretch.batch->column_data()[index];
    if (has_nulls(stretch)) {
      arrow::internal::CopyBitmap(column.buffers[0]->data(), column.offset + stretch.offset, stretch.rows,
                                  bits->mutable_data(), row);
    } else {
      arrow::bit_util::SetBitsTo(bits->mutable_data(), row, stretch.rows, true);
    }
    row += stretch.rows;
  }
  return bits;
}

std::shared_ptr<arrow::ArrayData> joined_column(std::span<const Stretch> stretches, int index, int64_t rows,
                                                const Type& type) {
  const auto& first = stretches[0].batch->column_data()[index];
  if (stretches.size() == 1 && first->type->Equals(type)) return first->Slice(stretches[0].offset, rows);
  if (!is_narrowable(*type)) {
    arrow::ArrayVector parts;
    parts.reserve(stretches.size());
    for (const auto& [batch, offset, length] : stretches)
      parts.push_back(arrow::MakeArray(batch->column_data()[index]->Slice(offset, length)));
    return check(arrow::Concatenate(parts))->data();
  }
  constexpr std::array kConversions = {convert<int8_t>, convert<int16_t>, convert<int32_t>, convert<int64_t>,
                                       convert<Int128>};
  const std::shared_ptr<arrow::Buffer> values = check(arrow::AllocateBuffer(rows * type->byte_width()));
  kConversions[std::countr_zero<unsigned>(type->byte_width())](stretches, index, values->mutable_data());
  return arrow::ArrayData::Make(type, rows, {joined_validity(stretches, index, rows), values});
}

}  // namespace

Batch narrowed(const Batch& batch) {
  arrow::FieldVector fields = batch->schema()->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (!is_narrowable(*fields[i]->type())) continue;
    const Type type = narrowest_type(*batch->column_data()[i]);
    if (type->byte_width() < fields[i]->type()->byte_width()) fields[i] = fields[i]->WithType(type);
  }
  return joined({{{batch, 0, batch->num_rows()}}}, arrow::schema(std::move(fields)));
}

Batch joined_narrow(std::span<const Stretch> stretches) {
  arrow::FieldVector widest = stretches[0].batch->schema()->fields();
  for (const Stretch& stretch : stretches) {
    const arrow::FieldVector& fields = stretch.batch->schema()->fields();
    for (size_t i = 0; i < fields.size(); ++i) {
      if (fields[i]->type()->byte_width() > widest[i]->type()->byte_width()) widest[i] = fields[i];
    }
  }
  return narrowed(joined(stretches, arrow::schema(std::move(widest))));
}

Batch joined(std::span<const Stretch> stretches, const std::shared_ptr<arrow::Schema>& schema) {
  int64_t rows = 0;
  for (const Stretch& stretch : stretches) rows += stretch.rows;
  arrow::ArrayDataVector columns;
  for (int i = 0; i < schema->num_fields(); ++i)
    columns.push_back(joined_column(stretches, i, rows, schema->field(i)->type()));
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

int64_t widened_bytes(const arrow::RecordBatch& batch, const arrow::Schema& schema) {
  int64_t bytes = bytes_of(batch);
  for (int i = 0; i < schema.num_fields(); ++i) {
    bytes += batch.num_rows() *
             (schema.field(i)->type()->byte_width() - batch.column_data()[i]->type->byte_width());
  }
  return bytes;
}

}  // namespace skipstone::write
