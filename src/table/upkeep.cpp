#include "table/upkeep.h"

#include <algorithm>
#include <array>
#include <limits>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "base/clock.h"
#include "base/error.h"
#include "base/executor.h"
#include "base/resources.h"
#include "iceberg/manifests/manifest_reader.h"
#include "iceberg/metadata/properties.h"
#include "io/location.h"
#include "table/table_files.h"
#include "table/transaction.h"

namespace skipstone::table {
namespace {

using iceberg::ManifestFile;
using iceberg::Snapshot;
using iceberg::TableMetadata;
using Ids = std::unordered_set<int64_t>;

constexpr int64_t kDayMs = 86'400'000;

void check_collectable(const TableMetadata& table, std::string_view verb) {
  if (!iceberg::boolean_property(table.properties, "gc.enabled", true)) {
    fail(ErrorKind::kInvalidInput,
         "Cannot {}: the table's gc.enabled is false, so others may share its files", verb);
  }
}

// A file that is missing counts as empty if `may_be_gone`: what is about to be removed may be so already.
template <typename Read>
void read_unless_gone(bool may_be_gone, const Read& read) {
  try {
    read();
  } catch (const Error& error) {
    if (!may_be_gone || error.kind() != ErrorKind::kNotFound) throw;
  }
}

// Each once, by path.
std::map<std::string, ManifestFile> manifests_of_all(io::Storage& storage,
                                                     const std::vector<Snapshot>& snapshots,
                                                     bool may_be_gone) {
  std::map<std::string, ManifestFile> manifests;
  for (const Snapshot& snapshot : snapshots) {
    read_unless_gone(may_be_gone, [&] {
      for (const ManifestFile& manifest : iceberg::read_manifest_list(storage, snapshot))
        manifests.try_emplace(manifest.path, manifest);
    });
  }
  return manifests;
}

template <typename Visit>
void visit_live_files(io::Storage& storage, const TableMetadata& table, const ManifestFile& manifest,
                      bool may_be_gone, const Visit& visit) {
  read_unless_gone(may_be_gone, [&] {
    const auto reader = iceberg::ManifestReader::open(storage, manifest, table);
    for (size_t i = 0; i < reader->size(); ++i) {
      if (reader->is_live(i)) visit(reader->entry(i, manifest, false).file);
    }
  });
}

// Every file that the table names, in one spelling.
std::unordered_set<std::string> named_files(const Table& table, Ownership& ownership, bool may_be_gone) {
  const TableMetadata& metadata = table.metadata();
  std::unordered_set<std::string> files;
  const auto add = [&](const std::string& location) {
    if (!location.empty()) files.insert(ownership.spell(location));
  };
  add(table.metadata_location());
  for (const auto& entry : metadata.metadata_log) add(entry.location);
  for (const auto& file : metadata.statistics) add(file.path);
  for (const auto& file : metadata.partition_statistics) add(file.path);
  for (const Snapshot& snapshot : metadata.snapshots) add(snapshot.manifest_list);
  for (const auto& [path, manifest] : manifests_of_all(*table.storage(), metadata.snapshots, may_be_gone)) {
    add(path);
    visit_live_files(*table.storage(), metadata, manifest, may_be_gone,
                     [&](const auto& file) { add(file.path); });
  }
  return files;
}

// Tries them all before it fails. `done` says what has happened already.
void remove_files(io::Storage& storage, const std::vector<std::string>& files, std::string_view done) {
  std::atomic<int64_t> left = 0;
  std::string cause;
  parallel_for(files.empty() ? Workers() : storage.workers_for(files.front(), 1), files.size(),
               [&](size_t i) {
                 try {
                   storage.remove(files[i]);
                 } catch (const Error& error) {
                   if (left++ == 0) cause = error.what();
                 }
               });
  if (left > 0)
    fail(ErrorKind::kIo, "{}, but {} of {} files could not be removed. {}", done, left.load(), files.size(),
         cause);
}

// Takes snapshots out of a table's metadata, and finds the files that only they need.
class Expiry {
 public:
  Expiry(io::Storage& storage, TableMetadata& table, const ExpireOptions& options)
      : storage_(storage), table_(table), ownership_(table), now_(now_ms()) {
    check_collectable(table, "expire snapshots");
    older_than_ =
        options.older_than_ms.value_or(now_ - property("history.expire.max-snapshot-age-ms", 5 * kDayMs));
    retain_last_ =
        options.retain_last ? *options.retain_last : property("history.expire.min-snapshots-to-keep", 1);
    for (const Snapshot& snapshot : table.snapshots) by_id_[snapshot.snapshot_id] = &snapshot;

    has_changes = drop_old_refs();
    const Ids kept = kept_snapshots();
    const auto [first, last] = std::ranges::stable_partition(
        table.snapshots, [&](const Snapshot& snapshot) { return kept.contains(snapshot.snapshot_id); });
    const std::vector<Snapshot> expired(std::make_move_iterator(first), std::make_move_iterator(last));
    table.snapshots.erase(first, last);
    result.snapshots = std::ssize(expired);
    if (expired.empty()) return;

    has_changes = true;
    // With a gap in the log, time travel into it would find the snapshot before.
    auto& log = table.snapshot_log;
    const auto is_gone = [&](const auto& entry) { return !kept.contains(entry.snapshot_id); };
    log.erase(log.begin(), std::find_if(log.rbegin(), log.rend(), is_gone).base());
    find_files(expired);
    drop_statistics(table.statistics, kept);
    drop_statistics(table.partition_statistics, kept);
    drop_old_metadata();
  }

  bool has_changes = false;
  ExpireResult result;
  std::vector<std::string> files;

 private:
  int64_t property(std::string_view key, int64_t fallback) const {
    return iceberg::integer_property(table_.properties, key, fallback);
  }

  const Snapshot* find(std::optional<int64_t> id) const {
    const auto found = id ? by_id_.find(*id) : by_id_.end();
    return found == by_id_.end() ? nullptr : found->second;
  }

  bool drop_old_refs() {
    const int64_t usual_age = property("history.expire.max-ref-age-ms", std::numeric_limits<int64_t>::max());
    return std::erase_if(table_.refs, [&](const auto& entry) {
             const auto& [name, ref] = entry;
             const Snapshot* snapshot = find(ref.snapshot_id);
             return name != iceberg::kMainBranch &&
                    (snapshot == nullptr ||
                     now_ - snapshot->timestamp_ms > ref.max_ref_age_ms.value_or(usual_age));
           }) > 0;
  }

  Ids kept_snapshots() const {
    Ids kept;
    Ids on_a_branch;
    for (const auto& [name, ref] : table_.refs) {
      kept.insert(ref.snapshot_id);
      if (ref.is_tag) continue;
      const int64_t older_than = ref.max_snapshot_age_ms ? now_ - *ref.max_snapshot_age_ms : older_than_;
      const int64_t least = ref.min_snapshots_to_keep ? *ref.min_snapshots_to_keep : retain_last_;
      bool keeping = true;
      int64_t count = 0;
      for (const Snapshot* snapshot = find(ref.snapshot_id);
           snapshot != nullptr && count < std::ssize(by_id_); snapshot = find(snapshot->parent_id), ++count) {
        on_a_branch.insert(snapshot->snapshot_id);
        keeping &= count < least || snapshot->timestamp_ms >= older_than;
        if (keeping) kept.insert(snapshot->snapshot_id);
      }
    }
    for (const Snapshot& snapshot : table_.snapshots) {
      if (!on_a_branch.contains(snapshot.snapshot_id) && snapshot.timestamp_ms >= older_than_)
        kept.insert(snapshot.snapshot_id);
    }
    return kept;
  }

  // By what each snapshot lists, never by ancestry, which rollbacks and branches make misleading.
  void find_files(const std::vector<Snapshot>& expired) {
    std::map<std::string, int64_t ExpireResult::*> unneeded;
    const auto suspect = [&](const std::string& location, int64_t ExpireResult::* kind) {
      if (!location.empty()) unneeded.emplace(ownership_.spell(location), kind);
    };
    const auto clear = [&](const std::string& location) { unneeded.erase(ownership_.spell(location)); };

    const auto kept_manifests = manifests_of_all(storage_, table_.snapshots, false);
    int64_t suspected_files = 0;
    for (const Snapshot& snapshot : expired) suspect(snapshot.manifest_list, &ExpireResult::manifest_lists);
    for (const auto& [path, manifest] : manifests_of_all(storage_, expired, true)) {
      if (kept_manifests.contains(path)) continue;
      suspect(path, &ExpireResult::manifests);
      visit_live_files(storage_, table_, manifest, true, [&](const iceberg::DataFile& file) {
        const bool is_data = file.content == iceberg::FileContent::kData;
        suspected_files += unneeded
                               .emplace(ownership_.spell(file.path),
                                        is_data ? &ExpireResult::data_files : &ExpireResult::delete_files)
                               .second;
      });
    }

    std::vector<const ManifestFile*> newest_first;
    for (const Snapshot& snapshot : table_.snapshots) clear(snapshot.manifest_list);
    for (const auto& [path, manifest] : kept_manifests) {
      clear(path);
      newest_first.push_back(&manifest);
    }
    // Files of merged manifests are met again in the newest, so the rest is seldom read.
    std::ranges::sort(newest_first, std::greater(), &ManifestFile::sequence_number);
    for (const ManifestFile* manifest : newest_first) {
      if (suspected_files == 0) break;
      visit_live_files(storage_, table_, *manifest, false, [&](const iceberg::DataFile& file) {
        suspected_files -= static_cast<int64_t>(unneeded.erase(ownership_.spell(file.path)));
      });
    }
    for (const auto& [location, kind] : unneeded) give_up(location, kind);
  }

  void drop_statistics(std::vector<iceberg::StatisticsFile>& statistics, const Ids& kept) {
    std::unordered_set<std::string> paths;
    std::erase_if(statistics, [&](const iceberg::StatisticsFile& file) {
      if (!kept.contains(file.snapshot_id)) paths.insert(ownership_.spell(file.path));
      return !kept.contains(file.snapshot_id);
    });
    for (const iceberg::StatisticsFile& file : statistics) paths.erase(ownership_.spell(file.path));
    for (const std::string& path : paths) give_up(path, &ExpireResult::statistics_files);
  }

  // They name the snapshots that are gone, and hold earlier layouts, which are made of the table's values.
  void drop_old_metadata() {
    if (!iceberg::boolean_property(table_.properties, "write.metadata.delete-after-commit.enabled", true))
      return;
    const std::string folder = catalog::metadata_folder(table_);
    std::erase_if(table_.metadata_log, [&](const iceberg::MetadataLogEntry& entry) {
      if (entry.timestamp_ms >= older_than_) return false;
      if (io::parent_of(entry.location) == folder || ownership_.is_own(entry.location)) {
        files.push_back(entry.location);
        ++result.metadata_files;
      }
      return true;
    });
  }

  void give_up(const std::string& location, int64_t ExpireResult::* kind) {
    if (!ownership_.is_own(location)) return;
    files.push_back(location);
    ++(result.*kind);
  }

  io::Storage& storage_;
  TableMetadata& table_;
  Ownership ownership_;
  int64_t now_;
  int64_t older_than_ = 0;
  int64_t retain_last_ = 1;
  std::unordered_map<int64_t, const Snapshot*> by_id_;  // until the snapshots are taken out
};

// As Hive and Iceberg have it, but a partition's folder is never hidden.
bool is_hidden(std::string_view location, std::string_view folder) {
  for (; location.size() > folder.size(); location = io::parent_of(location)) {
    const std::string_view name = io::file_name_of(location);
    if ((name.starts_with('_') || name.starts_with('.')) && name.find('=') == std::string_view::npos)
      return true;
  }
  return false;
}

bool is_catalog_file(std::string_view location) {
  return std::ranges::any_of(std::array{".db", ".db-journal", ".db-wal", ".db-shm", ".sqlite"},
                             [&](const char* ending) { return location.ends_with(ending); });
}

struct FolderContent {
  std::vector<io::FileInfo> files;
  TablePtr shared_with;  // another table in the very same folder, whose files are among them
};

// Without catalogs, and without other tables that lie below the folder.
FolderContent list_folder(const Table& table, const std::string& folder) {
  FolderContent content{.files = table.storage()->list(folder)};
  std::erase_if(content.files, [](const io::FileInfo& file) { return is_catalog_file(file.location); });
  for (const TablePtr& other : other_tables(table.catalog(), table.name())) {
    const TableMetadata& metadata = other->metadata();
    if (io::canonical(metadata.location) == folder) {
      // A read-only registration of this same table has no files of its own.
      if (other->version().owned || metadata.table_uuid != table.metadata().table_uuid)
        content.shared_with = other;
      continue;
    }
    for (const std::string& used :
         {metadata.location, data_folder(metadata), catalog::metadata_folder(metadata)}) {
      const std::string theirs = io::canonical(used);
      if (theirs == folder) content.shared_with = other;
      if (!io::is_inside(theirs, folder)) continue;
      std::erase_if(content.files,
                    [&](const io::FileInfo& file) { return io::is_inside(file.location, theirs); });
    }
  }
  return content;
}

}  // namespace

ExpireResult expire_snapshots(const TablePtr& table, const ExpireOptions& options) {
  check_owned(*table);
  ExpireResult result;
  std::vector<std::string> files;
  bool has_changes = false;
  const auto expire = [&](TableMetadata& metadata) {
    Expiry expiry(*table->storage(), metadata, options);
    result = expiry.result;
    files = std::move(expiry.files);
    has_changes = expiry.has_changes;
  };
  const TablePtr latest = load_table(table->catalog(), table->name());
  if (options.dry_run) {
    TableMetadata metadata = latest->metadata();
    expire(metadata);
    return result;
  }
  // Each retry decides afresh, so the files are those of the version that is committed.
  Transaction transaction(latest);
  transaction.update_metadata(expire);
  if (!has_changes) return result;
  transaction.commit();
  remove_files(*table->storage(), files, "The snapshots have expired");
  return result;
}

std::vector<io::FileInfo> remove_orphan_files(const TablePtr& table, const OrphanOptions& options) {
  options.dry_run ? check_owned(*table) : check_changeable(*table);
  const int64_t now = now_ms();
  const int64_t older_than = options.older_than_ms.value_or(now - 3 * kDayMs);
  if (older_than > now - kDayMs && !options.force && !options.dry_run) {
    fail(ErrorKind::kInvalidInput,
         "Files under a day old may belong to a write that is still running. If none is, add force => true");
  }
  Ownership ownership(table->metadata());
  auto [files, shared_with] = list_folder(*table, ownership.folder());
  if (shared_with) {
    fail(ErrorKind::kInvalidInput, "Cannot remove orphan files: the table {} also uses the folder {}",
         shared_with->name().to_string(), ownership.folder());
  }
  for (const std::string& used :
       {data_folder(table->metadata()), catalog::metadata_folder(table->metadata())}) {
    const std::string folder = io::canonical(used);
    if (folder == ownership.folder() || io::is_inside(folder, ownership.folder())) continue;
    std::ranges::copy_if(
        table->storage()->list(folder), std::back_inserter(files), [&](const io::FileInfo& file) {
          return ownership.is_own(file.location) && !io::is_inside(file.location, ownership.folder());
        });
  }

  // Loaded after the listing, so that it names every listed file that has been committed meanwhile.
  const TablePtr latest = load_table(table->catalog(), table->name());
  if (latest->metadata().table_uuid != table->metadata().table_uuid)
    fail(ErrorKind::kConflict, "Another table has taken the place of {}", table->name().table);
  check_collectable(latest->metadata(), "remove orphan files");
  auto seen = named_files(*latest, ownership, false);
  std::erase_if(files, [&](const io::FileInfo& file) {
    return file.modified_ms >= older_than || io::file_name_of(file.location) == "version-hint.text" ||
           (io::is_inside(file.location, ownership.folder()) &&
            is_hidden(file.location, ownership.folder())) ||
           !seen.insert(ownership.spell(file.location)).second;
  });
  if (options.dry_run) return files;
  std::vector<std::string> locations;
  std::ranges::transform(files, std::back_inserter(locations), &io::FileInfo::location);
  remove_files(*table->storage(), locations, "The table is unchanged");
  return files;
}

int64_t drop_table(const CatalogPtr& catalog, const TableName& name, bool purge) {
  // A table whose metadata is damaged can still be dropped.
  if (!purge) {
    catalog->drop_table(catalog->table_exists(name) ? name : load_table(catalog, name)->name());
    return 0;
  }
  const TablePtr table = load_table(catalog, name);
  if (!table->version().owned) {
    fail(ErrorKind::kInvalidInput, "Cannot purge {}: it belongs to another catalog. Drop it without PURGE",
         name.table);
  }
  check_collectable(table->metadata(), "purge " + name.table);
  Ownership ownership(table->metadata());
  std::unordered_set<std::string> files = named_files(*table, ownership, true);
  const FolderContent content = list_folder(*table, ownership.folder());
  if (content.shared_with) {
    Ownership theirs(content.shared_with->metadata());
    for (const std::string& file : named_files(*content.shared_with, theirs, false)) files.erase(file);
  } else {
    for (const io::FileInfo& file : content.files) files.insert(file.location);
  }
  catalog->drop_table(table->name());
  remove_files(*table->storage(), {files.begin(), files.end()}, "The table is dropped");
  for (const char* folder : {"data", "metadata", ""})
    io::try_remove(*table->storage(), io::join(ownership.folder(), folder));
  return std::ssize(files);
}

}  // namespace skipstone::table
