// Removing what a table no longer needs. Which files may go is decided by table/removal.h.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "table/table.h"

namespace skipstone::table {

struct ExpireOptions {
  // These two stand in for the table's history.expire.* properties, whose defaults are 5 days and 1 snapshot.
  // A branch's own retention comes first.
  std::optional<int64_t> older_than_ms;  // since the epoch
  std::optional<int> retain_last;
  bool dry_run = false;
};

// What was removed, or in a dry run would be.
struct ExpireResult {
  int64_t snapshots = 0;
  int64_t data_files = 0;
  int64_t delete_files = 0;
  int64_t manifests = 0;
  int64_t manifest_lists = 0;
  int64_t statistics_files = 0;
  int64_t metadata_files = 0;
};

// Commits first, and removes files after. Only on a full disk do as many go first as the commit needs.
ExpireResult expire_snapshots(const TablePtr& table, const ExpireOptions& options = {});

struct OrphanOptions {
  std::optional<int64_t> older_than_ms;  // since the epoch; by default 3 days ago
  bool force = false;                    // allows an age under a day, though a running write may lose files
  bool dry_run = false;
};

// Files in the table's folder that none of its snapshots names. Returns those removed, or that would be.
std::vector<io::FileInfo> remove_orphan_files(const TablePtr& table, const OrphanOptions& options = {});

}  // namespace skipstone::table
