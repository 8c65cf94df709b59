// Which files are a table's own, and so may be removed.
//
// Its own are those in its folder, and those elsewhere whose name Skipstone made for it. Any other file that
// it lists was adopted, and is the user's.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "table/table.h"

namespace skipstone::table {

std::string data_folder(const iceberg::TableMetadata& table);
// Unused, and marked as this table's.
std::string new_file_name(const iceberg::TableMetadata& table, std::string_view suffix);
bool is_metadata_file(std::string_view location);

// Used by one thread at a time.
class Ownership {
 public:
  explicit Ownership(const iceberg::TableMetadata& table);

  // The one spelling of a file's location, at the cost of system calls only for each new folder.
  std::string spell(std::string_view location);
  bool is_own(std::string_view location);
  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
  std::string mark_;
  std::unordered_map<std::string, std::string> spellings_;
};

// Both fail, saying why, unless the table is this catalog's. The second also needs a writable catalog.
void check_owned(const Table& table);
void check_changeable(const Table& table);

// All tables of the catalog that can be loaded, but for one.
std::vector<TablePtr> other_tables(const CatalogPtr& catalog, const TableName& except);

}  // namespace skipstone::table
