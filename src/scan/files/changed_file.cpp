#include "scan/files/changed_file.h"

#include <parquet/metadata.h>

#include "base/error.h"
#include "parquet/read/footer_stats.h"
#include "scan/files/open_file.h"
#include "table/manifest_index.h"

namespace skipstone::scan {
namespace {

using prune::ColumnSummary;

[[noreturn]] void refuse(const OpenFile& file, std::string_view difference) {
  throw ChangedFileError(
      fmt::format("Cannot read {}: the file has changed since it was added to the table: {}",
                  file.task().file().path, difference));
}

int64_t stored_bytes(const parquet::FileReader& file, int leaf) {
  uint64_t bytes = 0;  // a damaged footer's sum may wrap round
  for (int row_group = 0; row_group < file.metadata()->num_row_groups(); ++row_group)
    bytes += file.metadata()->RowGroup(row_group)->ColumnChunk(leaf)->total_compressed_size();
  return static_cast<int64_t>(bytes);
}

// A footer may cut a long value short, and round up its last character, where the manifest holds more of it.
bool may_be_cut_from(const Value& in_footer, const Value& recorded) {
  constexpr size_t kLongestCharacter = 4;
  if (in_footer.kind() != Value::Kind::kBytes) return false;
  const std::string_view cut = in_footer.as_bytes();
  return recorded.as_bytes().size() > cut.size() &&
         recorded.as_bytes().starts_with(cut.substr(0, cut.size() - std::min(cut.size(), kLongestCharacter)));
}

// `is_copy`: the recorded bounds were taken from the footer, so those of numbers must be the very same.
bool contradicts(const ColumnSummary& found, const ColumnSummary& recorded, bool is_copy) {
  if (found.null_count >= 0 && recorded.null_count >= 0 && found.null_count != recorded.null_count)
    return true;
  const auto differs = [&](const Value& in_footer, const Value& bound, std::weak_ordering outside) {
    if (in_footer.is_null() || bound.is_null() || bound.is_nan() || in_footer == bound) return false;
    if (is_copy && bound.kind() != Value::Kind::kBytes) return true;
    return (in_footer <=> bound) == outside && !may_be_cut_from(in_footer, bound);
  };
  return differs(found.min, recorded.min, std::weak_ordering::less) ||
         differs(found.max, recorded.max, std::weak_ordering::greater);
}

// Returns whether the column's size was recorded, and is right.
bool compare_column(const OpenFile& file, const iceberg::Field& field,
                    const table::RecordedColumn& recorded) {
  const parquet::FileReader& parquet = file.parquet();
  const StoredColumn* column = file.stored(field.id);
  if (column == nullptr || !column->is_leaf() || column->level_info.rep_level > 0) {
    if (recorded.summary.min.is_null() || !file.absent_value(field).is_null()) return false;
    refuse(file, fmt::format("it lacks column {}", field.name));
  }
  // Whoever adopts a file without field ids has nothing but its footer to take the figures from.
  const bool is_copy = recorded.bytes && parquet.columns_by_id().empty();
  const bool size_matters = recorded.bytes && (is_copy || parquet.size() != file.task().file().file_size);
  if (size_matters && stored_bytes(parquet, column->column_index) != recorded.bytes)
    refuse(file, fmt::format("column {} has another size", field.name));
  // Writers disagree on the order of UUIDs.
  if (field.type.id == iceberg::TypeId::kUuid) return size_matters;
  ColumnSummary found;
  try {
    found = parquet::file_summary(*parquet.metadata(), column->column_index, field.type);
  } catch (const Error& unreadable) {
    if (is_copy) refuse(file, unreadable.what());
    // Only a query that reads this column needs to fail.
  }
  if (contradicts(found, recorded.summary, is_copy))
    refuse(file, fmt::format("column {} holds other values than the table recorded", field.name));
  return size_matters;
}

// Returns whether the recorded size of some column was compared.
bool compare_columns(const OpenFile& file, const table::ManifestIndex& manifest) {
  std::unordered_map<int, const iceberg::Field*> fields;
  for (const iceberg::Field* field : file.source().schema->scalar_fields()) fields.emplace(field->id, field);
  bool compared_sizes = false;
  for (const table::RecordedColumn& recorded : manifest.recorded_columns(file.task().stats_block)) {
    if (const auto field = fields.find(recorded.field_id); field != fields.end())
      compared_sizes |= compare_column(file, *field->second, recorded);
  }
  return compared_sizes;
}

}  // namespace

void require_as_recorded(const OpenFile& file) {
  const iceberg::DataFile& recorded = file.task().file();
  const parquet::FileReader& parquet = file.parquet();
  const int64_t rows = parquet.first_rows().back();
  if (recorded.record_count >= 0 && recorded.record_count != rows)
    refuse(file, fmt::format("it holds {} rows, where the table recorded {}", rows, recorded.record_count));
  const auto* manifest = dynamic_cast<const table::ManifestIndex*>(file.task().stats.get());
  if (manifest == nullptr) return;
  parquet.accept_once([&] {
    const bool compared_sizes = compare_columns(file, *manifest);
    // Some Iceberg writers record a wrong size for a file of their own, which has field ids.
    if (parquet.size() != recorded.file_size && !compared_sizes && parquet.columns_by_id().empty())
      refuse(file,
             fmt::format("it has {} bytes, where the table recorded {}", parquet.size(), recorded.file_size));
  });
}

}  // namespace skipstone::scan
