// The filters of a query that DuckDB has offered to one scan, sorted by who applies them.
//
// All three kinds skip, as far as statistics can bound them.
#pragma once

#include "scan/skipping/filter.h"
#include "sql/scan/residual_filters.h"
#include "sql/scan/translate.h"

namespace skipstone::sql {

struct PushedFilters {
  // Removes those that the scan can apply from `offered`, and notes the others.
  void take(duckdb::ClientContext& context, const FieldOfColumn& field_of,
            duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& offered);
  void add_skip_only(prune::Predicate predicate);

  bool removes_rows() const { return exact.kind != prune::Predicate::Kind::kTrue || !residual.empty(); }
  prune::Predicate predicate() const;  // every row that the query wants passes it
  // The residual filters' predicates come first, in their order. `applied` is an earlier value of `exact`
  // that the rows to be read are known to pass.
  std::vector<scan::Conjunct> conjuncts(const prune::Predicate& applied = prune::Predicate::always()) const;

  bool operator==(const PushedFilters& other) const = default;

  prune::Predicate exact;                   // the scan evaluates it on its own
  std::vector<ResidualFilter> residual;     // the scan has DuckDB evaluate them
  std::vector<prune::Predicate> skip_only;  // of the filters that stay in the plan, above the scan
};

}  // namespace skipstone::sql
