// Guesses about the columns that a query's joins equate, from which an optimizer sizes those joins.
//
// A join is taken to give the product of its inputs over the greater of their keys' distinct counts. That is
// right only within the range that the keys share, so both the counts and the inputs' sizes are taken within
// it. A key without statistics is taken to have no more values than its partner, as a foreign key has.
#pragma once

#include "scan/files/source.h"
#include "stats/estimate.h"

namespace skipstone::stats {

struct JoinKey {
  struct Partner {
    const JoinKey* key = nullptr;
    bool filters = true;  // whether a row without a match there is dropped
  };

  const iceberg::Field* field = nullptr;
  std::vector<Partner> partners;  // the columns of other scans that it is equated with
  prune::ColumnSummary bounds;
  double distinct = 1;
  bool is_counted = false;                      // by statistics, rather than guessed
  std::optional<prune::Interval> joined_range;  // its partners' range, where that is markedly narrower
};

// A column on its own. `files` may hold only the table's totals.
JoinKey describe_join_key(const scan::Source& source, const table::ScanPlan& files,
                          const TableStatistics& statistics, const iceberg::Field& field);

// Corrects each key by its partners, all of which must be among `keys`.
void reconcile_join_keys(std::span<JoinKey* const> keys);

// How many values of an integer field are left in the rows within `ranges`, by the sample. Narrowing a table
// of days to five years leaves few of its months, but all its weekdays. Nothing if the sample cannot tell.
std::optional<int64_t> distinct_within(const TableStatistics& statistics, const prune::Predicate& ranges,
                                       int field_id);

}  // namespace skipstone::stats
