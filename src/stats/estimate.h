// How many rows a filter passes, without reading a data file.
//
// The sample answers where enough of its rows pass, and so sees how columns go together. Otherwise its few
// hits are weighed against each column's own spread, the columns taken as independent. Files newer than the
// statistics are judged by their manifests, as all are when there are none.
#pragma once

#include <span>

#include "stats/freshness.h"

namespace skipstone::stats {

// A filter that only the SQL engine can evaluate.
struct Expression {
  enum class Comparison { kNone, kEqual, kUnequal, kLess };

  std::vector<int> field_ids;
  prune::Predicate predicate;  // what statistics can tell of it
  bool can_fail = true;        // or take for ever, on a value that another filter keeps from it
  Comparison comparison = Comparison::kNone;  // of its first field with its second, if that is all that it is
  // Gives the places of the rows that pass, or nothing if it fails on one.
  std::function<std::optional<std::vector<size_t>>(const std::vector<std::vector<const Value*>>& columns)>
      select;
};

struct Estimate {
  double rows = 0;
  bool is_doubtful = true;
};

// `plan` was made by the whole filter: `exact` and every expression.
Estimate estimate_rows(const TableStatistics& known, const table::ScanPlan& plan,
                       const prune::Predicate& exact, std::span<const Expression> expressions);

// Over the plan's files, from their manifests. Bounds are NULL, and the count of NULLs negative, unless every
// file gives them. Nothing is known of more than kMaxSummarisedFiles, since that would take longer than it
// saves.
constexpr size_t kMaxSummarisedFiles = 20'000;
prune::ColumnSummary summarise(const table::ScanPlan& plan, int field_id);

}  // namespace skipstone::stats
