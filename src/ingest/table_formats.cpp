#include "ingest/table_formats.h"

#include <map>
#include <regex>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "io/location.h"

namespace skipstone::ingest {
namespace {

constexpr std::string_view kIceberg = "an Iceberg";
// By the folder that holds the log.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kLogFolders = {
    {{"_delta_log", "a Delta Lake"},
     {".hoodie", "a Hudi"},
     {"_spark_metadata", "a Spark Structured Streaming"}}};

bool is_iceberg_metadata(std::string_view location) {
  return io::file_name_of(io::parent_of(location)) == "metadata" &&
         (location.ends_with(".metadata.json") || location.ends_with(".metadata.json.gz"));
}

// None of these formats keeps its rows in such files, whereas Hive's text files have no extension.
bool is_users_text(std::string_view location) {
  const std::string name = to_lower(io::file_name_of(location));
  const bool is_text =
      std::ranges::any_of(std::array{".csv", ".tsv", ".json", ".ndjson"},
                          [&](const char* extension) { return name.find(extension) != std::string::npos; });
  return is_text && !name.ends_with(".parquet") && !is_iceberg_metadata(location);
}

// Hive pads write ids to seven digits. Longer ones might be dates, unless the files have Hive's names too.
bool is_acid_folder(std::string_view folder, std::string_view file) {
  static const std::regex kName(R"((base|(delete_)?delta_\d{7,})_(\d{7,})(_\d{4})?(_v\d+)?)");
  const std::string name(io::file_name_of(folder));
  std::smatch parts;
  if (!(name.starts_with("base_") || name.starts_with("del")) || !std::regex_match(name, parts, kName))
    return false;
  return parts[3].length() == 7 || parts[5].matched || file.starts_with("bucket_") ||
         file.starts_with("0000");
}

[[noreturn]] void refuse(std::string_view folder, std::string_view format) {
  fail(ErrorKind::kUnsupported,
       "{} is {} table, not a folder of plain files: read as those, it would give rows that were deleted, "
       "replaced or never committed. {}",
       folder, format,
       format == kIceberg ? fmt::format("Read it with iceberg_scan({}), or name it with register_table",
                                        quote_string(folder))
                          : "Export its rows to a new folder with an engine that reads this format");
}

// By the table's folder.
std::map<std::string_view, std::string_view> tables_in(const std::vector<io::FileInfo>& files) {
  std::map<std::string_view, std::string_view> tables;
  for (const io::FileInfo& file : files) {
    const std::string_view location = file.location;
    if (is_iceberg_metadata(location)) tables.emplace(io::parent_of(io::parent_of(location)), kIceberg);
    for (const auto& [name, format] : kLogFolders) {
      const size_t at = location.find(fmt::format("/{}/", name));
      if (at != std::string_view::npos) tables[location.substr(0, at)] = format;
    }
  }
  return tables;
}

// Empty for a folder that is no table's.
std::string_view format_of_folder(io::Storage& storage, const std::string& folder) try {
  for (const auto& [name, format] : kLogFolders) {
    if (storage.exists(io::join(folder, name))) return format;
  }
  return tables_in(storage.list(io::join(folder, "metadata"))).contains(folder) ? kIceberg : "";
} catch (const Error& error) {
  // Access is often granted to one prefix alone, and no table above it can then be told.
  if (error.kind() == ErrorKind::kCancelled) throw;
  return "";
}

}  // namespace

void refuse_table_formats(io::Storage& storage, const std::vector<std::string>& files,
                          const Listing& listing) {
  const auto listed_tables = tables_in(listing.files);
  std::set<std::string_view> seen;
  std::vector<std::string> unlisted;
  for (const std::string& file : files) {
    const bool is_text = is_users_text(file);
    for (std::string_view folder = io::parent_of(file); folder.size() > 1 && !folder.ends_with('/');
         folder = io::parent_of(folder)) {
      if (is_acid_folder(folder, io::file_name_of(file))) refuse(io::parent_of(folder), "a Hive ACID");
      if (is_text) continue;
      if (!seen.insert(folder).second) break;
      if (const auto table = listed_tables.find(folder); table != listed_tables.end())
        refuse(folder, table->second);
      const bool is_listed =
          !listing.files.empty() && (folder == listing.root || io::is_inside(folder, listing.root));
      if (!is_listed) unlisted.emplace_back(folder);
    }
  }
  if (unlisted.empty()) return;
  parallel_for(storage.workers_for(unlisted.front(), 1), unlisted.size(), [&](size_t i) {
    if (const std::string_view format = format_of_folder(storage, unlisted[i]); !format.empty())
      refuse(unlisted[i], format);
  });
}

}  // namespace skipstone::ingest
