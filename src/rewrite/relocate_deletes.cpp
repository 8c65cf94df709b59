#include "rewrite/relocate_deletes.h"

#include <arrow/api.h>

#include <map>

#include "base/error.h"
#include "scan/batch_reader.h"
#include "scan/live_rows.h"
#include "write/file_writer.h"

namespace skipstone::rewrite {

iceberg::DataFile relocate_position_deletes(const table::Table& table, const iceberg::DataFile& deletes,
                                            const io::Relocation& relocation, const Resources& resources) {
  const auto schema = std::make_shared<const iceberg::Schema>(iceberg::Schema{
      .fields = {
          {.id = iceberg::kDeleteFilePathFieldId, .name = "file_path", .type = {iceberg::TypeId::kString}},
          {.id = iceberg::kDeletePositionFieldId, .name = "pos"}}});
  std::map<std::string, roaring::Roaring64Map, std::less<>> by_file;
  const scan::BatchReader reader({.storage = table.storage(), .schema = schema},
                                 {.entry = {.file = deletes}});
  reader.read({.projection = *schema}, [&](const std::shared_ptr<arrow::RecordBatch>& batch) {
    resources.progress->throw_if_cancelled();
    const auto& paths = dynamic_cast<const arrow::StringArray&>(*batch->column(0));
    const auto& positions = dynamic_cast<const arrow::Int64Array&>(*batch->column(1));
    if (paths.null_count() + positions.null_count() > 0)
      fail(ErrorKind::kCorrupt, "The delete file {} holds a NULL", deletes.path);
    auto file = by_file.end();
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      if (file == by_file.end() || file->first != paths.GetView(row))
        file = by_file.try_emplace(paths.GetString(row)).first;
      file->second.add(static_cast<uint64_t>(positions.Value(row)));
    }
  });
  if (by_file.empty()) return deletes;

  std::vector<write::DeletedPositions> moved;
  for (const auto& [path, positions] : by_file) moved.push_back({relocation(path), scan::to_list(positions)});
  write::Target target = write::target_of(table);
  target.spec = table.metadata().spec(deletes.spec_id);
  // The partition's folder may have no name any more, if its column has been dropped.
  target.new_location = [&](const auto&, const auto&, std::string_view suffix) {
    return table.new_data_location({}, {}, suffix);
  };
  return write::write_position_deletes(target, deletes.partition, std::move(moved), resources);
}

}  // namespace skipstone::rewrite
