#include "table/table.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/properties.h"
#include "iceberg/types/single_value.h"
#include "io/location.h"
#include "table/table_files.h"

namespace skipstone::table {
namespace {

using iceberg::Snapshot;
using iceberg::TableMetadata;

std::string format_time(int64_t ms) {
  return iceberg::format_value(Value::integer(ms * 1000), {iceberg::TypeId::kTimestamp}) + " UTC";
}

// Where a table that is not ours lies now, if that is not where its metadata says.
std::optional<std::string> moved_to(io::Storage& storage, const catalog::TableVersion& version) {
  const TableMetadata& table = *version.metadata;
  const std::string_view folder = io::parent_of(version.metadata_location);
  if (io::is_inside(version.metadata_location, table.location) || io::file_name_of(folder) != "metadata")
    return std::nullopt;
  std::string actual(io::parent_of(folder));
  if (io::is_local(table.location) && io::local_path(table.location).starts_with('/') &&
      io::canonical(table.location) == actual)
    return std::nullopt;
  // A metadata file may also be kept apart from a table that has stayed.
  const Snapshot* snapshot = table.current_snapshot();
  if (table.properties.contains("write.metadata.path") ||
      (snapshot != nullptr && !storage.exists(io::join(folder, io::file_name_of(snapshot->manifest_list)))))
    return std::nullopt;
  return actual;
}

TablePtr make_table(const CatalogPtr& catalog, TableName name, catalog::TableVersion version,
                    std::shared_ptr<io::Storage> storage) {
  if (const auto actual = version.owned ? std::nullopt : moved_to(*storage, version))
    storage = io::relocate(std::move(storage), version.metadata->location, *actual);
  return std::make_shared<const Table>(catalog, std::move(name), std::move(version), std::move(storage));
}

std::optional<std::string> match_name(const std::vector<std::string>& names, const std::string& wanted) {
  if (std::ranges::count(names, wanted) > 0) return wanted;
  std::optional<std::string> found;
  for (const std::string& name : names) {
    if (!equals_ignoring_case(name, wanted)) continue;
    if (found) fail(ErrorKind::kInvalidInput, "The name {} could mean {} or {}", wanted, *found, name);
    found = name;
  }
  return found;
}

// Of "v7.metadata.json" or "00007-<uuid>.metadata.json"; -1 for any other name.
int64_t version_of(std::string_view location) {
  std::string_view name = io::file_name_of(location);
  if (name.starts_with('v')) name.remove_prefix(1);
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) == 0) return -1;
  return std::strtoll(std::string(name).c_str(), nullptr, 10);
}

// A hint holds a version number, or a file's name with or without its ending. Its writer updates it after
// the commit, and a catalog not at all, so it does not hold against a higher number. `files` are newest
// first.
std::optional<std::string> hinted_file(io::Storage& storage, const std::string& hint_file,
                                       const std::vector<std::string>& files) {
  std::string hint = storage.read(hint_file)->ToString();
  std::erase_if(hint, [](unsigned char c) { return std::isspace(c) != 0; });
  if (version_of(hint) >= 0 && version_of(hint) < version_of(files.front())) return std::nullopt;
  for (const std::string& file : files) {
    const std::string_view name = io::file_name_of(file);
    if (name == hint || name.starts_with(hint + ".") || name.starts_with("v" + hint + ".")) return file;
  }
  fail(ErrorKind::kNotFound, "{} names the version '{:.80}', which is missing", hint_file, hint);
}

std::string find_metadata_file(io::Storage& storage, const std::string& path) {
  std::string location = io::canonical(path);
  if (!storage.exists(location)) fail(ErrorKind::kNotFound, "{} does not exist", path);
  if (location.ends_with(".json") || is_metadata_file(location)) return location;
  const std::string inner = io::join(location, "metadata");
  const std::string& folder = storage.exists(inner) ? inner : location;

  std::vector<std::string> files;
  for (io::FileInfo& file : storage.list(folder)) {
    if (io::parent_of(file.location) == folder && is_metadata_file(file.location))
      files.push_back(std::move(file.location));
  }
  if (files.empty()) fail(ErrorKind::kNotFound, "{} is not an Iceberg table: it has no metadata file", path);
  std::ranges::sort(files, std::greater(), version_of);
  if (const std::string hint = io::join(folder, "version-hint.text"); storage.exists(hint)) {
    if (auto hinted = hinted_file(storage, hint, files)) return *std::move(hinted);
  }
  if (files.size() > 1 && version_of(files[0]) == version_of(files[1])) {
    fail(ErrorKind::kInvalidInput, "Only a catalog can tell whether {} or {} is current. Name one of them",
         files[0], files[1]);
  }
  return files.front();
}

catalog::TableVersion read_version(io::Storage& storage, const std::string& path) {
  const std::string location = find_metadata_file(storage, path);
  return {location, catalog::read_metadata(storage, location), false};
}

}  // namespace

Table::Table(CatalogPtr catalog, TableName name, catalog::TableVersion version,
             std::shared_ptr<io::Storage> storage)
    : catalog_(std::move(catalog)),
      name_(std::move(name)),
      version_(std::move(version)),
      storage_(std::move(storage)) {}

const Snapshot& Table::snapshot(int64_t snapshot_id) const {
  if (const Snapshot* found = metadata().find_snapshot(snapshot_id)) return *found;
  const Snapshot* current = current_snapshot();
  fail(ErrorKind::kNotFound, "The table {} has no snapshot {}. {}", name_.table, snapshot_id,
       current == nullptr ? "It has no current snapshot"
                          : fmt::format("It has {} in all, and the current one is {}",
                                        metadata().snapshots.size(), current->snapshot_id));
}

const Snapshot& Table::snapshot_at(int64_t timestamp_ms) const {
  const auto& log = metadata().snapshot_log;
  const auto entry = std::find_if(log.rbegin(), log.rend(),
                                  [&](const auto& logged) { return logged.timestamp_ms <= timestamp_ms; });
  if (entry != log.rend()) return snapshot(entry->snapshot_id);
  fail(ErrorKind::kNotFound, "The table {} has no snapshot as old as {}. {}", name_.table,
       format_time(timestamp_ms),
       log.empty() ? "It has no history" : "Its history begins at " + format_time(log.front().timestamp_ms));
}

const Snapshot& Table::snapshot_of(const std::string& ref) const {
  const auto& refs = metadata().refs;
  if (const auto found = refs.find(ref); found != refs.end()) return snapshot(found->second.snapshot_id);
  std::string names;
  for (const auto& [name, target] : refs) names += (names.empty() ? "" : ", ") + name;
  fail(ErrorKind::kNotFound, "The table {} has no tag or branch {}. It has {}", name_.table, ref,
       names.empty() ? "none" : names);
}

ScanPlan Table::plan(const prune::Predicate& filter, const PlanOptions& options) const {
  return plan_scan(*storage_, metadata(), current_snapshot(), schema(), filter, options);
}

ScanPlan Table::plan(const Snapshot& snapshot, const prune::Predicate& filter,
                     const PlanOptions& options) const {
  return plan_scan(*storage_, metadata(), &snapshot, metadata().schema_of(snapshot), filter, options);
}

std::string Table::property(std::string_view key, std::string_view fallback) const {
  return iceberg::text_property(metadata().properties, key, fallback);
}

int64_t Table::integer_property(std::string_view key, int64_t fallback) const {
  return iceberg::integer_property(metadata().properties, key, fallback);
}

bool Table::boolean_property(std::string_view key, bool fallback) const {
  return iceberg::boolean_property(metadata().properties, key, fallback);
}

void Table::check_writable() const {
  check_changeable(*this);
  if (metadata().format_version < 2) {
    fail(ErrorKind::kUnsupported,
         "The table {} has format version 1, which can only be read. "
         "ALTER TABLE ... SET ('format-version' = '2') upgrades it",
         name_.table);
  }
  for (const iceberg::PartitionField& field : metadata().spec().fields) {
    if (field.transform.kind == iceberg::TransformKind::kUnknown) {
      fail(ErrorKind::kUnsupported,
           "The table {} can only be read: its partition transform {} is not supported", name_.table,
           field.transform.unknown_name);
    }
  }
}

std::string Table::new_data_location(const iceberg::PartitionSpec& spec,
                                     const iceberg::PartitionTuple& partition,
                                     std::string_view suffix) const {
  return io::join(io::join(data_folder(metadata()), spec.path_of(partition, schema())),
                  new_file_name(metadata(), suffix));
}

std::string Table::new_metadata_location(std::string_view suffix) const {
  return io::join(catalog::metadata_folder(metadata()), new_file_name(metadata(), suffix));
}

TablePtr find_table(const CatalogPtr& catalog, const TableName& name) {
  if (auto version = catalog->load(name))
    return make_table(catalog, name, *std::move(version), catalog->storage());
  const auto space = catalog->namespace_exists(name.space)
                         ? std::optional(name.space)
                         : match_name(catalog->list_namespaces(), name.space);
  const auto table = space ? match_name(catalog->list_tables(*space), name.table) : std::nullopt;
  auto version = table ? catalog->load({*space, *table}) : std::nullopt;
  return version ? make_table(catalog, {*space, *table}, *std::move(version), catalog->storage()) : nullptr;
}

TablePtr load_table(const CatalogPtr& catalog, const TableName& name) {
  TablePtr table = find_table(catalog, name);
  if (!table) fail(ErrorKind::kNotFound, "The table {} does not exist", name.to_string());
  return table;
}

TablePtr open_table(const std::shared_ptr<io::Storage>& storage, const std::string& path) {
  catalog::TableVersion version = read_version(*storage, path);
  TableName name{.table = std::string(io::file_name_of(version.metadata->location))};
  return make_table(nullptr, std::move(name), std::move(version), storage);
}

TablePtr register_table(const CatalogPtr& catalog, const TableName& name, const std::string& path,
                        bool take_ownership) {
  if (const TablePtr existing = find_table(catalog, name))
    fail(ErrorKind::kInvalidInput, "The table {} already exists", existing->name().to_string());
  catalog::TableVersion version = read_version(*catalog->storage(), path);
  if (take_ownership) {
    if (const auto actual = moved_to(*catalog->storage(), version)) {
      fail(ErrorKind::kUnsupported,
           "Cannot take ownership of the table at {}: its metadata places it at {}. Register it read-only, "
           "and copy it with CREATE TABLE ... AS",
           *actual, version.metadata->location);
    }
    for (const TablePtr& other : other_tables(catalog, name)) {
      if (other->version().owned &&
          io::canonical(other->metadata().location) == io::canonical(version.metadata->location)) {
        fail(ErrorKind::kInvalidInput, "Cannot take ownership of {}: the table {} already owns that folder",
             path, other->name().to_string());
      }
    }
  }
  version.owned = take_ownership;
  TablePtr table = make_table(catalog, name, std::move(version), catalog->storage());
  table->plan();  // a table that cannot be read is not registered
  catalog->register_table(name, table->metadata_location(), take_ownership);
  return table;
}

}  // namespace skipstone::table
