// Runs a filter ahead of its query, and keeps the positions of the rows that pass and the join keys in them.
#pragma once

#include "scan/driver.h"

namespace skipstone::scan {

struct MatchRequest {
  std::vector<Conjunct> conjuncts;                   // by which the files were planned
  std::function<std::vector<RowTest>()> make_tests;  // called once by each thread
  std::vector<iceberg::Field> keys;                  // primitive fields
  size_t most_key_rows = 0;                          // if more rows pass, their keys are not kept
  prune::Predicate counted;                          // on the keys alone
  std::function<void()> check_interrupt;             // throws to end the work
};

struct MatchingRows {
  PositionsByPath positions;  // without the files in which no row passes
  int64_t rows = 0;
  int64_t counted_rows = 0;             // those that pass MatchRequest::counted as well
  std::map<int, prune::ValueSet> keys;  // by field id
};

MatchingRows find_matching_rows(const Source& source, std::span<const table::FileTask> tasks,
                                const MatchRequest& request, const Resources& resources);

}  // namespace skipstone::scan
