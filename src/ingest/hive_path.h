// Hive-style folders: region=eu/month=01/part-0.parquet.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "iceberg/types/schema.h"
#include "ingest/text/cell_rule.h"

namespace skipstone::ingest {

struct FolderKey {
  std::string name;
  std::optional<std::string> value;  // nothing for the default partition
};

// These take a file's path below the folder that the user named.
// Whether a part of it starts with "." or "_", as _SUCCESS and _temporary/ do. "_key=value" is not hidden.
bool is_hidden(std::string_view relative_path);
// Names hidden files that were left out. Nothing if all are markers and checksums, which hold no rows.
std::optional<std::string> hidden_files_note(std::vector<std::string> paths);
// Unescaped. Folders without "=" are passed over.
std::vector<FolderKey> folder_keys(std::string_view relative_path);

// int, long, boolean, date, timestamp or string. "01" is a number, as months are written; "007" is text.
iceberg::Type infer_folder_type(const std::vector<std::string_view>& values);
// Fails, naming the file, when the text is no value of the type.
Value folder_value(const FolderKey& key, const iceberg::Type& type, std::string_view file,
                   const TimeZone& time_zone);

}  // namespace skipstone::ingest
