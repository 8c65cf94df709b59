#include <algorithm>

#include "base/clock.h"
#include "io/location.h"
#include "table/removal.h"
#include "table/upkeep.h"
#include "table/upkeep/latest.h"

namespace skipstone::table {
namespace {

constexpr int64_t kDayMs = 86'400'000;
constexpr std::string_view kAction = "remove orphan files";

// As Hive and Iceberg have it, but a partition's folder is never hidden.
bool is_hidden(std::string_view location, std::string_view folder) {
  for (; io::is_inside(location, folder); location = io::parent_of(location)) {
    const std::string_view name = io::file_name_of(location);
    if ((name.starts_with('_') || name.starts_with('.')) && name.find('=') == std::string_view::npos)
      return true;
  }
  return false;
}

}  // namespace

std::vector<io::FileInfo> remove_orphan_files(const TablePtr& table, const OrphanOptions& options) {
  options.dry_run ? check_owned(*table) : check_changeable(*table);
  const int64_t now = now_ms();
  const int64_t older_than = options.older_than_ms.value_or(now - 3 * kDayMs);
  if (older_than > now - kDayMs && !options.force && !options.dry_run) {
    fail(ErrorKind::kInvalidInput,
         "Files under a day old may belong to a write that is still running. If none is, add force => true");
  }
  const std::string folder = io::canonical(table->metadata().location);
  const std::vector<TableFile> listed = Removal(table, std::string(kAction)).list_folders();

  // Loaded after the listing, so that it names every listed file that has been committed meanwhile.
  return on_latest_version(*table, [&](const TablePtr& latest) {
    Removal removal(latest, std::string(kAction));
    if (removal.is_left_to_catalog())
      fail(ErrorKind::kRefused, "Cannot {}: the catalog's s3.delete-enabled is false", kAction);
    std::vector<TableFile> orphans = removal.approve(listed, &latest->metadata());
    if (const auto other = removal.folder_shared_with())
      fail(ErrorKind::kInvalidInput, "Cannot {}: the table {} also uses the folder {}", kAction, *other,
           folder);
    std::erase_if(orphans, [&](const TableFile& file) {
      return file.modified_ms >= older_than || io::file_name_of(file.location) == "version-hint.text" ||
             is_hidden(file.location, folder);
    });
    if (!options.dry_run) removal.remove(orphans, "The table is unchanged");
    std::vector<io::FileInfo> files;
    for (TableFile& file : orphans) files.push_back({std::move(file.location), file.size, file.modified_ms});
    return files;
  });
}

}  // namespace skipstone::table
