#include "scan/rows/deleted_rows.h"

namespace skipstone::scan {

void DeletedKeys::append_key(std::span<const parquet::Cells* const> columns, size_t row, std::string& key) {
  for (const parquet::Cells* column : columns) {
    key.push_back(column->is_null(row) ? '\0' : '\1');
    const auto* cell = reinterpret_cast<const char*>(column->cell(row));
    if (column->type == parquet::CellType::kView) {
      key.append(cell, sizeof(uint32_t)).append(reinterpret_cast<const parquet::View*>(cell)->text());
    } else {
      key.append(cell, parquet::width_of(column->type));
    }
  }
}

void DeletedKeys::mark_kept(std::span<const parquet::Cells* const> columns, size_t count,
                            uint8_t* kept) const {
  std::string key;
  for (size_t row = 0; row < count; ++row) {
    key.clear();
    append_key(columns, row, key);
    kept[row] = keys.contains(key) ? 0 : 1;
  }
}

bool DeletedRows::mark_kept(int64_t first, size_t count, uint8_t* kept) const {
  if (positions->isEmpty()) return false;
  const auto begin = static_cast<uint64_t>(first);
  auto next = positions->begin();
  if (!next.move_equalorlarger(begin) || *next >= begin + count) return false;
  std::memset(kept, 1, count);
  for (const auto end = positions->end(); next != end && *next < begin + count; ++next)
    kept[*next - begin] = 0;
  return true;
}

}  // namespace skipstone::scan
