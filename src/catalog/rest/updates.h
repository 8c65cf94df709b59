// A commit as a REST catalog takes it: what must still hold, and the updates that lead from one version of a
// table's metadata to the next.
//
// It requires all that the protocol can say: the same table, branches, tags, columns, partitioning and order.
// Only others' changes to properties, statistics and old snapshots go unnoticed, and those commute with ours.
#pragma once

#include "iceberg/encoding/json.h"
#include "iceberg/metadata/table_metadata.h"

namespace skipstone::catalog {

// A null base creates the table. Fails on a change that the protocol has no update for.
iceberg::Json commit_request(const iceberg::TableMetadata* base, const iceberg::TableMetadata& next);

// Whether `found` holds something that only the commit from `base` to `next` can have put there.
bool shows_commit(const iceberg::TableMetadata& found, const iceberg::TableMetadata* base,
                  const iceberg::TableMetadata& next);

}  // namespace skipstone::catalog
