#include "catalog/metadata_files.h"

#include <algorithm>
#include <cstdlib>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/metadata/properties.h"
#include "io/location.h"

namespace skipstone::catalog {
namespace {

// Returns the entries that no longer fit.
std::vector<iceberg::MetadataLogEntry> log_version(iceberg::TableMetadata& next, const TableVersion& base) {
  auto& log = next.metadata_log;
  log.push_back({base.metadata->last_updated_ms, base.metadata_location});
  const int64_t most =
      iceberg::integer_property(next.properties, "write.metadata.previous-versions-max", 100);
  const auto kept = log.end() - std::clamp<int64_t>(most, 1, std::ssize(log));
  std::vector<iceberg::MetadataLogEntry> dropped(log.begin(), kept);
  log.erase(log.begin(), kept);
  return dropped;
}

}  // namespace

std::string metadata_folder(const iceberg::TableMetadata& table) {
  return iceberg::text_property(table.properties, "write.metadata.path",
                                io::join(table.location, "metadata"));
}

std::shared_ptr<const iceberg::TableMetadata> read_metadata(io::Storage& storage,
                                                            const std::string& location) {
  const auto file = storage.open(location);
  const int64_t size = check(file->GetSize());
  if (size > iceberg::kMaxMetadataBytes) {
    fail(ErrorKind::kCorrupt, "{} is over {}, the limit for table metadata", location,
         format_byte_size(iceberg::kMaxMetadataBytes));
  }
  const auto bytes = check(file->ReadAt(0, size));
  return std::make_shared<const iceberg::TableMetadata>(
      iceberg::parse_table_metadata(std::string_view(*bytes), location));
}

TableVersion commit_metadata_file(io::Storage& storage, const TableVersion* base, iceberg::TableMetadata next,
                                  const std::function<void(const std::string& location)>& swap) {
  next.last_updated_ms = std::max(next.last_updated_ms, now_ms());
  std::vector<iceberg::MetadataLogEntry> dropped;
  uint64_t version = 0;
  if (base != nullptr) {
    dropped = log_version(next, *base);
    const std::string name(io::file_name_of(base->metadata_location));
    version = std::strtoull(name.c_str() + (name.starts_with('v') ? 1 : 0), nullptr, 10) + 1;
  }
  const bool tidy =
      iceberg::boolean_property(next.properties, "write.metadata.delete-after-commit.enabled", true) &&
      iceberg::boolean_property(next.properties, "gc.enabled", true);
  const bool gzip =
      to_lower(iceberg::text_property(next.properties, "write.metadata.compression-codec")) == "gzip";
  const std::string folder = metadata_folder(next);
  const std::string location =
      io::join(folder, fmt::format("{:05}-{}{}.metadata.json", version, random_uuid(), gzip ? ".gz" : ""));
  const std::string json = iceberg::to_json(next);
  if (std::ssize(json) > iceberg::kMaxMetadataBytes) {
    fail(
        ErrorKind::kInvalidInput,
        "The table's metadata would pass the limit of {}, and could not be read. expire_snapshots makes room",
        format_byte_size(iceberg::kMaxMetadataBytes));
  }
  try {
    storage.write(location, gzip ? iceberg::gzip(json) : json);
    const bool folder_is_durable = base != nullptr && io::parent_of(base->metadata_location) == folder;
    storage.sync({location}, folder_is_durable ? folder : "/");
    swap(location);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCommitUnknown) io::try_remove(storage, location);
    throw;
  }
  for (const auto& entry : dropped) {
    if (tidy && io::parent_of(entry.location) == folder) io::try_remove(storage, entry.location);
  }
  return {location, std::make_shared<const iceberg::TableMetadata>(std::move(next))};
}

}  // namespace skipstone::catalog
