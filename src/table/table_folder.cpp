#include "table/table_folder.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <set>

#include "base/error.h"
#include "io/location.h"
#include "table/table_files.h"

namespace skipstone::table {
namespace {

using Files = std::vector<std::string>;

// Of "v7.metadata.json" or "00007-<uuid>.metadata.json"; -1 for any other name.
int64_t version_of(std::string_view location) {
  std::string_view name = io::file_name_of(location);
  if (name.starts_with('v')) name.remove_prefix(1);
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name.front())) == 0) return -1;
  return std::strtoll(std::string(name).c_str(), nullptr, 10);
}

// The metadata files that the witness, and the warehouses around the folder, have committed.
Files committed_files(io::Storage& storage, const std::string& folder, catalog::Catalog* witness) {
  Files files = witness != nullptr ? witness->current_metadata_files() : Files();
  if (!io::is_local(folder)) return files;
  for (std::string above = folder; above != "/";) {
    above = std::string(io::parent_of(above));
    const catalog::WarehouseOptions warehouse{.folder = above, .read_only = true};
    if (!storage.exists(io::join(above, warehouse.file_name))) continue;
    try {
      std::ranges::copy(catalog::open_warehouse(warehouse)->current_metadata_files(),
                        std::back_inserter(files));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kCorrupt) throw;  // the file is not SQLite's
    }
  }
  return files;
}

// Those of `committed` that lie in the folder.
Files committed_in(const std::string& folder, const Files& committed) {
  Speller speller;
  std::set<std::string> found;
  const std::string resolved = io::canonical(folder);
  for (const std::string& file : committed) {
    try {
      if (io::parent_of(speller.spell(file)) == resolved)
        found.insert(io::join(folder, io::file_name_of(file)));
    } catch (const Error&) {
      continue;  // a path that we may not follow does not lead here
    }
  }
  return {found.begin(), found.end()};
}

// A hint holds a version number, or a file's name with or without its ending. Its writer updates it after
// the commit, and a catalog not at all, so it does not hold against a higher number. `files` are newest
// first.
std::optional<std::string> hinted_file(io::Storage& storage, const std::string& hint_file,
                                       const Files& files) {
  if (!storage.exists(hint_file)) return std::nullopt;
  std::string hint = storage.read(hint_file)->ToString();
  std::erase_if(hint, [](unsigned char c) { return std::isspace(c) != 0; });
  if (version_of(hint) >= 0 && version_of(hint) < version_of(files.front())) return std::nullopt;
  for (const std::string& file : files) {
    const std::string_view name = io::file_name_of(file);
    if (name == hint || name.starts_with(hint + ".") || name.starts_with("v" + hint + ".")) return file;
  }
  fail(ErrorKind::kNotFound, "{} names the version '{:.80}', which is missing", hint_file, hint);
}

std::string only_one_of(const Files& files) {
  if (files.size() == 1) return files.front();
  fail(ErrorKind::kInvalidInput, "Only a catalog can tell whether {} or {} is current. Name one of them",
       files[0], files[1]);
}

}  // namespace

std::string find_metadata_file(io::Storage& storage, const std::string& path, catalog::Catalog* witness) {
  std::string location = io::canonical(path);
  if (!storage.exists(location)) fail(ErrorKind::kNotFound, "{} does not exist", path);
  if (location.ends_with(".json") || is_metadata_file(location)) return location;
  const std::string inner = io::join(location, "metadata");
  const std::string& folder = storage.exists(inner) ? inner : location;

  std::set<std::string> listed;
  for (io::FileInfo& file : storage.list(folder)) {
    if (io::parent_of(file.location) == folder) listed.insert(std::move(file.location));
  }
  Files files;
  std::ranges::copy_if(listed, std::back_inserter(files), is_metadata_file);
  if (files.empty()) fail(ErrorKind::kNotFound, "{} is not an Iceberg table: it has no metadata file", path);
  std::ranges::stable_sort(files, std::greater(), version_of);
  const int64_t highest = version_of(files.front());

  // A failed commit is one ahead at most. A catalog that is further behind has handed the table over, as has
  // one that is behind another.
  Files committed = committed_in(folder, committed_files(storage, folder, witness));
  std::erase_if(committed, [&](const std::string& file) { return version_of(file) < highest - 1; });
  if (!committed.empty()) {
    const int64_t newest = version_of(std::ranges::max(committed, {}, version_of));
    std::erase_if(committed, [&](const std::string& file) { return version_of(file) < newest; });
    return only_one_of(committed);
  }
  if (auto hinted = hinted_file(storage, io::join(folder, "version-hint.text"), files))
    return *std::move(hinted);

  const std::string newest = files.front();
  std::erase_if(files, [&](const std::string& file) {
    return version_of(file) < highest || listed.contains(catalog::pending_marker_of(file));
  });
  if (files.empty()) {
    fail(ErrorKind::kInvalidInput,
         "Only the table's catalog can tell whether {} was committed: its writer is still at work, or was "
         "killed. "
         "Read the table through its catalog, or name the metadata file to read",
         newest);
  }
  return only_one_of(files);
}

}  // namespace skipstone::table
