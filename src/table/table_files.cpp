#include "table/table_files.h"

#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/properties.h"
#include "io/location.h"

namespace skipstone::table {
namespace {

std::string mark_of(const iceberg::TableMetadata& table) {
  std::string mark = table.table_uuid.substr(0, 8);
  std::erase_if(mark, [](unsigned char c) { return std::isxdigit(c) == 0; });
  return "t" + mark + "-";
}

}  // namespace

std::string data_folder(const iceberg::TableMetadata& table) {
  return iceberg::text_property(table.properties, "write.data.path", io::join(table.location, "data"));
}

std::string new_file_name(const iceberg::TableMetadata& table, std::string_view suffix) {
  return fmt::format("{}{}{}", mark_of(table), random_uuid(), suffix);
}

bool is_metadata_file(std::string_view location) {
  return location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz");
}

Ownership::Ownership(const iceberg::TableMetadata& table)
    : folder_(io::canonical(table.location)), mark_(mark_of(table)) {}

std::string Ownership::spell(std::string_view location) {
  const auto [entry, is_new] = spellings_.try_emplace(std::string(io::parent_of(location)));
  if (is_new) entry->second = io::canonical(entry->first);
  return io::join(entry->second, io::file_name_of(location));
}

bool Ownership::is_own(std::string_view location) {
  return io::file_name_of(location).starts_with(mark_) || io::is_inside(spell(location), folder_);
}

void check_owned(const Table& table) {
  if (!table.catalog())
    fail(ErrorKind::kInvalidInput, "The table {} was opened by its path, and is read-only",
         table.name().table);
  if (!table.version().owned) {
    fail(ErrorKind::kInvalidInput,
         "The table {} is read-only, because it belongs to another catalog. To write to it here, drop it and "
         "register it with take_ownership => true",
         table.name().table);
  }
}

void check_changeable(const Table& table) {
  check_owned(table);
  if (table.catalog()->read_only())
    fail(ErrorKind::kInvalidInput, "Cannot change {}: the warehouse is open read-only", table.name().table);
}

std::vector<TablePtr> other_tables(const CatalogPtr& catalog, const TableName& except) {
  std::vector<TablePtr> tables;
  for (const std::string& space : catalog->list_namespaces()) {
    for (const std::string& table : catalog->list_tables(space)) {
      if (TableName{space, table} == except) continue;
      try {
        if (TablePtr other = find_table(catalog, {space, table})) tables.push_back(std::move(other));
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kIo) throw;
      }
    }
  }
  return tables;
}

}  // namespace skipstone::table
