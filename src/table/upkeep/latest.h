// Reading a table whole while others commit to it and expire its snapshots.
#pragma once

#include "base/error.h"
#include "table/table.h"

namespace skipstone::table {

// Calls `work` with the table's latest version, and again with a later one if a file of that has gone since.
template <typename Work>
auto on_latest_version(const Table& table, const Work& work) {
  constexpr int kMostAttempts = 100;
  TablePtr latest = load_table(table.catalog(), table.name());
  for (int attempt = 1;; ++attempt) {
    if (latest->metadata().table_uuid != table.metadata().table_uuid)
      fail(ErrorKind::kConflict, "Another table has taken the place of {}", table.name().table);
    try {
      return work(latest);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound || attempt == kMostAttempts) throw;
      const TablePtr tried = std::exchange(latest, load_table(table.catalog(), table.name()));
      if (latest->metadata_location() == tried->metadata_location()) throw;
    }
  }
}

}  // namespace skipstone::table
