#include <algorithm>

#include "base/clock.h"
#include "iceberg/metadata/properties.h"
#include "io/disk_full.h"
#include "io/location.h"
#include "table/removal.h"
#include "table/transaction.h"
#include "table/upkeep.h"
#include "table/upkeep/latest.h"
#include "table/upkeep/retention.h"

namespace skipstone::table {
namespace {

using iceberg::TableMetadata;

struct Expiry {
  bool changes_table = false;
  int64_t snapshots = 0;
  std::vector<int64_t> kept_snapshots;
  std::vector<TableFile> files;  // approved for removal
};

std::vector<int64_t> snapshot_ids(const TableMetadata& table) {
  std::vector<int64_t> ids;
  std::ranges::transform(table.snapshots, std::back_inserter(ids), &iceberg::Snapshot::snapshot_id);
  std::ranges::sort(ids);
  return ids;
}

// They name the snapshots that are gone, and may hold a layout of the first version, with its constants.
std::vector<iceberg::MetadataLogEntry> take_old_metadata(TableMetadata& table, int64_t cutoff_ms) {
  if (!iceberg::boolean_property(table.properties, "write.metadata.delete-after-commit.enabled", true))
    return {};
  auto& log = table.metadata_log;
  const auto first_kept =
      std::ranges::find_if(log, [&](const auto& entry) { return entry.timestamp_ms >= cutoff_ms; });
  std::vector<iceberg::MetadataLogEntry> taken(log.begin(), first_kept);
  log.erase(log.begin(), first_kept);
  return taken;
}

// Edits `next`, a version of `table`. Files are found by what each snapshot lists, never by ancestry, which
// rollbacks and branches make misleading.
Expiry expire(const Table& table, TableMetadata& next, const ExpireOptions& options, Removal& removal) {
  const int64_t now = now_ms();
  const size_t refs = next.refs.size();
  TableMetadata expired = apply_retention(next, options, now);
  if (expired.snapshots.empty()) return {.changes_table = next.refs.size() != refs};
  if (!table.catalog()->writes_own_metadata())
    expired.metadata_log = take_old_metadata(next, expiry_cutoff(next, options, now));
  std::vector<TableFile> candidates =
      named_files(*table.storage(), expired, {.may_be_gone = true, .except_manifests_of = &next});
  return {.changes_table = true,
          .snapshots = std::ssize(expired.snapshots),
          .kept_snapshots = snapshot_ids(next),
          .files = removal.approve(std::move(candidates), &next)};
}

ExpireResult result_of(const Expiry& expiry) {
  const auto count = [&](FileKind kind) { return std::ranges::count(expiry.files, kind, &TableFile::kind); };
  return {.snapshots = expiry.snapshots,
          .data_files = count(FileKind::kData),
          .delete_files = count(FileKind::kDeletes),
          .manifests = count(FileKind::kManifest),
          .manifest_lists = count(FileKind::kManifestList),
          .statistics_files = count(FileKind::kStatistics),
          .metadata_files = count(FileKind::kMetadata)};
}

// The commit needs a little room itself. Files go in their order, so that old metadata is tried first, and a
// snapshot loses its manifest list, and with it any use, before it loses a row.
TablePtr commit_making_room(Transaction& transaction, const Expiry& expiry, const Removal& removal) {
  size_t freed = 0;
  if (io::is_local(transaction.table()->metadata().location)) {
    transaction.on_full_disk([&] {
      if (freed >= expiry.files.size()) return false;
      const auto first = expiry.files.begin() + static_cast<ptrdiff_t>(freed);
      freed = std::min(2 * freed + 1, expiry.files.size());
      removal.remove({first, expiry.files.begin() + static_cast<ptrdiff_t>(freed)}, "The disk is full");
      return true;
    });
  }
  try {
    return transaction.commit();
  } catch (const io::DiskFull& error) {
    if (freed == 0) throw;
    throw io::DiskFull(
        fmt::format("{}. The old snapshots' files are removed, but the table still lists them: free some "
                    "space, and expire again",
                    error.what()));
  }
}

}  // namespace

ExpireResult expire_snapshots(const TablePtr& table, const ExpireOptions& options) {
  check_owned(*table);
  const TablePtr latest = load_table(table->catalog(), table->name());
  Removal removal(latest, "expire snapshots");
  if (options.dry_run) {
    return on_latest_version(*latest, [&](const TablePtr& version) {
      TableMetadata next = version->metadata();
      return result_of(expire(*version, next, options, removal));
    });
  }
  // Each retry decides afresh, so the files are those of the version that is committed.
  Expiry expiry;
  Transaction transaction(latest);
  transaction.update_metadata([&](TableMetadata& next) { expiry = expire(*latest, next, options, removal); });
  if (!expiry.changes_table) return {};
  const TablePtr committed = commit_making_room(transaction, expiry, removal);
  // A server applies the change to its own latest version, which may have more snapshots than ours.
  if (snapshot_ids(committed->metadata()) != expiry.kept_snapshots)
    expiry.files = removal.approve(std::move(expiry.files), &committed->metadata());
  removal.remove(expiry.files, "The snapshots have expired");
  return result_of(expiry);
}

}  // namespace skipstone::table
