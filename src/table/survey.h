// What the tables and views of a catalog need, whether or not Skipstone can load them.
//
// It reads the metadata and the manifests of every one, so it is for upkeep, and never part of a commit.
// All locations are in a Speller's spelling.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "table/table.h"

namespace skipstone::table {

// A folder in which a table or a view keeps files, and may be writing more.
struct FolderInUse {
  std::string folder;
  std::string user;
  bool is_owned = true;       // false if its user is registered read-only
  bool is_understood = true;  // false if its user may name files in ways that we do not know
};

struct Survey {
  std::unordered_map<std::string, std::string> users;  // by file, an entry that names it
  std::vector<FolderInUse> folders;
  std::string doubt;  // why the survey is incomplete; empty if it is not
};

struct SurveyOptions {
  const Table* except = nullptr;  // read-only registrations of it count for their files, but use no folder
  // The files to note. Without it no manifest is read.
  std::function<bool(const std::string& location)> is_of_interest;
};

Survey survey(catalog::Catalog& catalog, const SurveyOptions& options);

// The name of a table or a view that is known to name the file.
std::optional<std::string> who_needs(const CatalogPtr& catalog, const std::string& location);

}  // namespace skipstone::table
