// Choosing a layout for a workload, and predicting what it will read, from a sample of the table.
#pragma once

#include <string>
#include <vector>

#include "base/executor.h"
#include "layout/layout.h"

namespace skipstone::advisor {

struct Choice {
  layout::LayoutSpec spec;  // without block sizes
  std::string reason;       // for the user: what it was compared with, or why no tree was learned
};

// The best of a learned tree, sorts and curves, each scored on queries that it was not built from.
// `workload` has been through usable_part() and filters on some field, and the sample has its
// filtered_fields(). With too few queries this is a sort or curve on the columns that they use.
Choice learn_layout(const workload::Workload& workload, const layout::Sample& sample, bool is_partitioned,
                    const Workers& workers);

// Mean shares of the table's rows that a query reads, for engines that skip at each level.
struct SharesRead {
  double by_files = 1;
  double by_row_groups = 1;
  double by_pages = 1;

  void add(const SharesRead& other, double weight) {
    by_files += weight * other.by_files;
    by_row_groups += weight * other.by_row_groups;
    by_pages += weight * other.by_pages;
  }
};

// How many rows are worth sampling for learn_layout(), and for predict().
constexpr int64_t kRowsToChooseOn = 16384;
int64_t rows_to_predict_on(layout::BlockSizes sizes, int64_t total_rows);

// What queries like `workload` would read once the sampled rows were laid out, in files of `file_rows` rows.
// A tree is cross-validated. Blocks too small to show in the sample are extrapolated from larger ones.
SharesRead predict(const layout::LayoutSpec& spec, const workload::Workload& workload,
                   const layout::Sample& sample, layout::BlockSizes sizes, int64_t file_rows,
                   const Workers& workers);

}  // namespace skipstone::advisor
