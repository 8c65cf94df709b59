// Which snapshots a table keeps, by the specification's retention policy. It touches no file.
#pragma once

#include "iceberg/metadata/table_metadata.h"
#include "table/upkeep.h"

namespace skipstone::table {

// The time before which snapshots expire, unless their branch has its own.
int64_t expiry_cutoff(const iceberg::TableMetadata& table, const ExpireOptions& options, int64_t now_ms);

// Takes out the tags and branches that have lapsed, then the snapshots that nothing keeps, with their
// statistics. Returns a table that holds just those snapshots and statistics.
iceberg::TableMetadata apply_retention(iceberg::TableMetadata& table, const ExpireOptions& options,
                                       int64_t now_ms);

}  // namespace skipstone::table
