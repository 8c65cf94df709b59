// Copies a database's table, or what is new in it, into one of ours.
//
// A run is one commit, which holds its rows and its watermark. So a crash loses and repeats nothing, and of
// two runs that overlap, the second to commit fails as a conflict.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/resources.h"
#include "ingest/fetch/request.h"
#include "ingest/fetch/upsert.h"
#include "table/table.h"

namespace skipstone::ingest {

struct FetchReport {
  table::TablePtr table;  // as the run left it; null after a dry run
  bool created = false;
  int64_t fetched_rows = 0;
  RowCounts rows;
  std::vector<std::string> queries;  // one for each page
  std::string watermark;
  std::vector<std::string> notes;
};

// A dry run asks the source where its pages end, and reads and writes no row.
FetchReport fetch_table(const table::CatalogPtr& catalog, const table::TableName& name,
                        const FetchRequest& request, const Resources& resources, bool is_dry_run);

}  // namespace skipstone::ingest
