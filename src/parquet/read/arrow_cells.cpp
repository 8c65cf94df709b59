#include "parquet/read/arrow_cells.h"

#include <arrow/api.h>

#include "base/error.h"
#include "iceberg/types/arrow_schema.h"

namespace skipstone::parquet {
namespace {

using iceberg::TypeId;

std::shared_ptr<arrow::Buffer> allocate(size_t bytes) {
  return check(arrow::AllocateBuffer(static_cast<int64_t>(bytes)));
}

std::shared_ptr<arrow::Buffer> packed(const uint8_t* bytes, size_t count) {
  auto bits = allocate((count + 7) / 8);
  pack_bits(bytes, count, bits->mutable_data());
  return bits;
}

template <typename Cell>
std::shared_ptr<arrow::Buffer> widened(const uint8_t* cells, size_t count) {
  auto decimals = allocate(count * sizeof(Int128));
  std::copy_n(reinterpret_cast<const Cell*>(cells), count, decimals->mutable_data_as<Int128>());
  return decimals;
}

std::shared_ptr<arrow::Buffer> fixed_bytes(const View* views, size_t count, size_t width) {
  auto bytes = allocate(count * width);
  std::fill_n(bytes->mutable_data(), count * width, 0);
  for (size_t i = 0; i < count; ++i) std::ranges::copy(views[i].text(), bytes->mutable_data() + (i * width));
  return bytes;
}

void add_variable_bytes(const View* views, size_t count, arrow::BufferVector& buffers) {
  auto offsets = allocate((count + 1) * sizeof(int32_t));
  auto* ends = offsets->mutable_data_as<int32_t>();
  int64_t total = 0;
  ends[0] = 0;
  for (size_t i = 0; i < count; ++i) ends[i + 1] = static_cast<int32_t>(total += views[i].size());
  if (total > INT32_MAX) fail(ErrorKind::kUnsupported, "{} strings in a row hold more than 2 GB", count);
  auto bytes = allocate(total + View::kInlineBytes);
  uint8_t* out = bytes->mutable_data();
  for (size_t i = 0; i < count; ++i) {
    const std::string_view text = views[i].text();
    if (text.size() <= View::kInlineBytes) {
      std::memcpy(out + ends[i], text.data(), View::kInlineBytes);
    } else {
      std::memcpy(out + ends[i], text.data(), text.size());
    }
  }
  buffers.push_back(std::move(offsets));
  buffers.push_back(arrow::SliceBuffer(bytes, 0, total));
}

}  // namespace

std::shared_ptr<arrow::Buffer> to_bitmap(const uint8_t* valid, size_t count) {
  return valid == nullptr || count_ones(valid, count) == count ? nullptr : packed(valid, count);
}

std::shared_ptr<arrow::Array> to_array(const iceberg::Type& type, const uint8_t* cells, const uint8_t* valid,
                                       size_t count) {
  const CellType cell = cell_type(type);
  const auto* views = reinterpret_cast<const View*>(cells);
  auto arrow_type = iceberg::to_arrow(type);
  arrow::BufferVector buffers{to_bitmap(valid, count)};
  if (cell == CellType::kBool) {
    buffers.push_back(packed(cells, count));
  } else if (type.id == TypeId::kUuid || type.id == TypeId::kFixed) {
    buffers.push_back(fixed_bytes(views, count, arrow_type->byte_width()));
  } else if (cell == CellType::kView) {
    add_variable_bytes(views, count, buffers);
  } else if (type.id == TypeId::kDecimal && cell != CellType::kInt128) {
    buffers.push_back(cell == CellType::kInt32 ? widened<int32_t>(cells, count)
                                               : widened<int64_t>(cells, count));
  } else {
    buffers.push_back(allocate(count * width_of(cell)));
    std::copy_n(cells, count * width_of(cell), buffers.back()->mutable_data());
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(std::move(arrow_type), static_cast<int64_t>(count), std::move(buffers)));
}

std::shared_ptr<arrow::Array> to_array(const iceberg::Type& type, Cells& cells, size_t count) {
  cells.expand(count);
  return to_array(type, cells.values.as(), cells.has_nulls ? cells.valid.as() : nullptr, count);
}

}  // namespace skipstone::parquet
