// Several tables in one warehouse, as Skipstone and other engines leave them. Data files are empty stand-ins.
#pragma once

#include <filesystem>
#include <set>

#include "base/text.h"
#include "catalog/sqlite/sqlite.h"
#include "support/tables.h"
#include "table/upkeep.h"
#include "table/upkeep/relocation.h"

namespace skipstone::testing {

class CatalogTest : public TableTest {
 protected:
  // The helpers of TableTest then work on this table.
  void use(const std::string& table) { name = {.table = table}; }
  void reopen(const std::string& folder = "w") {
    catalog = catalog::open_warehouse({.folder = dir / folder});
    storage = catalog->storage();
  }
  std::string folder() { return latest()->metadata().location; }

  // Wherever it is told to, as other engines do.
  void create_at(const std::string& table, const std::string& location, iceberg::Properties properties = {}) {
    use(table);
    const Transaction unused = Transaction::create(catalog, name, definition());
    iceberg::TableMetadata metadata = unused.table()->metadata();
    metadata.location = location;
    metadata.properties = std::move(properties);
    catalog->commit(name, nullptr, std::move(metadata));
  }

  // With no check of where the file lies, as other engines do.
  DataFile add_path(const std::string& path) {
    if (!storage->exists(path)) storage->write(path, "");
    const DataFile file{.path = path, .record_count = 10, .file_size = 100};
    add({file});
    return files[label_of(path)] = file;
  }

  std::string create_view(const std::string& view, const std::string& location) {
    const std::string file = io::join(location, "metadata/00000-" + random_uuid() + ".metadata.json");
    storage->write(file,
                   fmt::format(R"({{"view-uuid":"{}","format-version":1,"location":"{}"}})", view, location));
    catalog::Sqlite(dir / "w/catalog.db")
        .execute("INSERT INTO iceberg_tables VALUES ('warehouse', 'main', ?1, ?2, NULL, 'VIEW')",
                 {view, file});
    return file;
  }

  // Edits the table's metadata file behind the catalog's back.
  void tamper(std::string_view from, std::string_view to) {
    const std::string file = latest()->metadata_location();
    std::string json = storage->read(file)->ToString();
    ASSERT_THAT(json, ::testing::HasSubstr(from));
    replace_all(json, from, to);
    storage->write(file, json);
    reopen();
  }

  table::ExpireResult expire_all() { return table::expire_snapshots(latest(), {.older_than_ms = INT64_MAX}); }
  std::vector<std::string> remove_orphans(const table::OrphanOptions& options = {.older_than_ms = INT64_MAX,
                                                                                 .force = true}) {
    std::vector<std::string> labels;
    for (const auto& file : table::remove_orphan_files(latest(), options))
      labels.push_back(label_of(file.location));
    return labels;
  }
  int64_t purge() { return table::drop_table(catalog, name, true); }

  // "t u:why": the tables that were taken, with the reason of any that stays read-only.
  std::string relocate(bool take_ownership = false) {
    const auto stand_in = [](const table::Table& table, DataFile deletes,
                             const io::Relocation& /*relocation*/) {
      table.storage()->write(deletes.path = table.new_data_location({}, {}, "." + label_of(deletes.path)),
                             "");
      return deletes;
    };
    std::vector<std::string> tables;
    for (const auto& [table, why] : table::relocate_tables(catalog, {take_ownership, stand_in}))
      tables.push_back(why.empty() ? table.table : table.table + ":" + why);
    return fmt::to_string(fmt::join(tables, " "));
  }

  void copy_folder(const std::string& from, const std::string& to) {
    namespace fs = std::filesystem;
    fs::copy(dir / from, dir / to, fs::copy_options::recursive | fs::copy_options::copy_symlinks);
  }

  // Each file with its size and time.
  std::set<std::string> everything_outside(const std::string& folder) {
    std::set<std::string> found;
    for (const io::FileInfo& file : storage->list(dir.path())) {
      if (!io::is_inside(file.location, dir / folder))
        found.insert(fmt::format("{} {} {}", file.location, file.size, file.modified_ms));
    }
    return found;
  }
};

}  // namespace skipstone::testing
