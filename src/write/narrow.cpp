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

Type integer_type(int bits) {
  return bits <= 8    ? arrow::int8()
         : bits <= 16 ? arrow::int16()
         : bits <= 32 ? arrow::int32()
                      : arrow::int64();
}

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
  return integer_type(std::bit_width(magnitudes));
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

std::shared_ptr<arrow::ArrayData> joined_integers(std::span<const Stretch> stretches, int index, int64_t rows,
                                                  const Type& type) {
  constexpr std::array kConversions = {convert<int8_t>, convert<int16_t>, convert<int32_t>, convert<int64_t>,
                                       convert<Int128>};
  const std::shared_ptr<arrow::Buffer> values = check(arrow::AllocateBuffer(rows * type->byte_width()));
  kConversions[std::countr_zero<unsigned>(type->byte_width())](stretches, index, values->mutable_data());
  return arrow::ArrayData::Make(type, rows, {joined_validity(stretches, index, rows), values});
}

std::shared_ptr<arrow::ArrayData> joined_column(std::span<const Stretch> stretches, int index, int64_t rows,
                                                const Type& type, const Codebook* codebook) {
  const auto column_of = [&](const Stretch& stretch) -> const arrow::ArrayData& {
    return *stretch.batch->column_data()[index];
  };
  const auto is_coded = [&](const Stretch& stretch) {
    return column_of(stretch).type->id() == arrow::Type::UINT8;
  };
  if (stretches.size() == 1 && column_of(stretches[0]).type->Equals(type))
    return column_of(stretches[0]).Slice(stretches[0].offset, rows);
  if (is_narrowable(*type) || type->id() == arrow::Type::UINT8)
    return joined_integers(stretches, index, rows, type);
  if (std::ranges::all_of(stretches, is_coded))
    return codebook->decode(*joined_integers(stretches, index, rows, arrow::uint8()), type);

  arrow::ArrayVector parts;
  parts.reserve(stretches.size());
  for (const Stretch& stretch : stretches) {
    const auto part = column_of(stretch).Slice(stretch.offset, stretch.rows);
    parts.push_back(arrow::MakeArray(is_coded(stretch) ? codebook->decode(*part, type) : part));
  }
  return check(arrow::Concatenate(parts))->data();
}

}  // namespace

Narrower::Narrower(std::shared_ptr<arrow::Schema> schema)
    : schema_(std::move(schema)), codebooks_(schema_->num_fields()) {
  // Each takes up to 150 kB.
  constexpr int kMaxCodebooks = 128;
  for (int i = 0, made = 0; i < schema_->num_fields() && made < kMaxCodebooks; ++i) {
    if (!arrow::is_binary_like(schema_->field(i)->type()->id())) continue;
    codebooks_[i] = std::make_unique<Codebook>();
    ++made;
  }
}

std::string Narrower::widths_of(const arrow::RecordBatch& narrowed) {
  std::string widths;
  for (const auto& column : narrowed.column_data())
    widths.push_back(
        static_cast<char>(arrow::is_integer(column->type->id()) ? column->type->byte_width() : 0));
  return widths;
}

std::shared_ptr<arrow::Schema> Narrower::schema_of(std::string_view widths) const {
  arrow::FieldVector fields = schema_->fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    if (widths[i] == 0 || widths[i] == fields[i]->type()->byte_width()) continue;
    fields[i] = fields[i]->WithType(codebooks_[i] ? arrow::uint8() : integer_type(8 * widths[i]));
  }
  return arrow::schema(std::move(fields));
}

Batch Narrower::narrowed(const Batch& batch) {
  const int64_t rows = batch->num_rows();
  const std::array whole = {Stretch{batch, 0, rows}};
  arrow::FieldVector fields = batch->schema()->fields();
  arrow::ArrayDataVector columns = batch->column_data();
  for (int i = 0; i < batch->num_columns(); ++i) {
    std::shared_ptr<arrow::ArrayData>& column = columns[i];
    if (is_narrowable(*column->type)) {
      const Type type = narrowest_type(*column);
      if (type->byte_width() < column->type->byte_width()) column = joined_integers(whole, i, rows, type);
    } else if (const auto codes = codebooks_[i] && arrow::is_binary_like(column->type->id())
                                      ? codebooks_[i]->encode(*column)
                                      : nullptr) {
      column = arrow::ArrayData::Make(arrow::uint8(), rows, {joined_validity(whole, i, rows), codes});
    }
    if (column->type != fields[i]->type()) fields[i] = fields[i]->WithType(column->type);
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows, std::move(columns));
}

Batch Narrower::joined_narrow(std::span<const Stretch> stretches) {
  // Strings have a width of -1.
  const auto width_of = [](const auto& field) { return static_cast<unsigned>(field->type()->byte_width()); };
  arrow::FieldVector widest = stretches[0].batch->schema()->fields();
  for (const Stretch& stretch : stretches) {
    const arrow::FieldVector& fields = stretch.batch->schema()->fields();
    for (size_t i = 0; i < fields.size(); ++i) {
      if (width_of(fields[i]) > width_of(widest[i])) widest[i] = fields[i];
    }
  }
  return narrowed(joined(stretches, arrow::schema(std::move(widest))));
}

Batch Narrower::joined(std::span<const Stretch> stretches,
                       const std::shared_ptr<arrow::Schema>& schema) const {
  int64_t rows = 0;
  for (const Stretch& stretch : stretches) rows += stretch.rows;
  arrow::ArrayDataVector columns;
  columns.reserve(schema->num_fields());
  for (int i = 0; i < schema->num_fields(); ++i)
    columns.push_back(joined_column(stretches, i, rows, schema->field(i)->type(), codebooks_[i].get()));
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

}  // namespace skipstone::write
