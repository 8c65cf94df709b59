// The workload that a file of queries puts on one table. What cannot be used is counted and explained.
#pragma once

#include <string>

#include "table/table.h"
#include "workload/workload.h"

namespace duckdb {
class ClientContext;
}

namespace skipstone::sql {

struct ReadWorkload {
  workload::Workload queries;  // their usable parts
  std::string note;            // how much of the file was used, and why the rest was not
  std::string table_name;      // by which the queries know the table
  bool misses_table = false;   // the file has queries, but none that could be used for this table
};

// A table outside the catalog has no name of its own, so it is taken to be the table in the queries that
// bears its folder's name or, failing that, the one that they filter on its columns most.
// Fails if the file cannot be read, or has entries of which none is a query.
ReadWorkload read_workload(duckdb::ClientContext& context, const std::string& path,
                           const table::TablePtr& table);

}  // namespace skipstone::sql
