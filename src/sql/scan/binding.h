// What the optimizer has settled about one scan of a table: its bind data. Not changed once the query runs.
#pragma once

#include <duckdb/planner/filter/table_filter_functions.hpp>
#include <set>

#include "scan/morsel_queue.h"
#include "scan/skipping/block_answers.h"
#include "sql/scan/table_scan.h"
#include "sql/scan/translate.h"
#include "stats/estimate.h"
#include "table/plan.h"

namespace skipstone::sql {

constexpr const char* kSkippingSetting = "skipstone_skipping";
constexpr const char* kFilterFirstSetting = "skipstone_filter_first";
constexpr const char* kStatisticsSetting = "skipstone_statistics";
constexpr const char* kAdaptiveSetting = "skipstone_adaptive";
bool is_switched_on(duckdb::ClientContext& context, const char* setting);

// A filter that the scan applies by asking DuckDB.
struct EngineFilter {
  std::shared_ptr<const duckdb::Expression> expression;  // its references are places in `field_ids`
  std::vector<int> field_ids;
  prune::Predicate shadow;  // what statistics can tell of it

  bool operator==(const EngineFilter& other) const;
};

struct TopN {
  scan::Ranking ranking;
  duckdb::shared_ptr<duckdb::DynamicFilterData> bound;

  prune::Predicate current_bound(const iceberg::Schema& schema) const;  // the values that can still get in
};

// The outcome of a filter that was run during planning. See adaptive.h.
struct Stage {
  size_t engine_filters = 0;  // how many of the binding's it applied
  int64_t rows = 0;
  int64_t joining_rows = 0;  // those within the joined ranges
  int64_t estimated_rows = 0;
  std::map<std::string, std::vector<int64_t>, std::less<>> positions;  // by file, ascending
  std::map<int, prune::ValueSet> keys;  // the values of joined fields, where they are few
};

// The only values of a field that a join will accept, by another scan's stage.
struct StagedKeys {
  int field_id = 0;
  std::shared_ptr<const prune::ValueSet> values;
  std::string table;
};

// Hidden columns that an aggregation adds up in place of counting rows. Their meaning is in `needs`.
constexpr duckdb::column_t kFirstCountColumn = kFileColumn + 100;

struct ScanBinding final : duckdb::TableFunctionData {
  static ScanBinding* of(const duckdb::LogicalOperator& op);  // null unless it is a scan of ours

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<ScanBinding>(*this);
  }
  bool Equals(const duckdb::FunctionData& other) const override;

  // Takes over the filters that the scan can apply, and notes the others.
  void push_filters(duckdb::ClientContext& context, duckdb::LogicalGet& get,
                    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters);
  void take_filters(duckdb::ClientContext& context, const FieldOfColumn& field_of_column,
                    duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters);
  const iceberg::Field* field_of(const duckdb::ColumnIndex& column) const;  // null for a hidden one

  prune::Predicate filter() const;
  // First the engine filters' shadows, in their order. What a stage has applied only skips.
  std::vector<scan::Conjunct> conjuncts() const;

  const iceberg::Snapshot* snapshot() const;
  scan::Source source() const;
  std::shared_ptr<const table::ScanPlan> plan(const prune::Predicate& by, int threads) const;
  // By filter(), unless skipping is off. Remembered.
  const table::ScanPlan& plan(duckdb::ClientContext& context) const;
  // For guesses, on which no answer depends: every file, or only the totals if there are more than
  // `most_files`.
  table::ScanPlan survey(size_t most_files) const;

  ScanTarget target;
  prune::Predicate exact;  // applied by the scan itself
  std::vector<EngineFilter> engine_filters;
  std::vector<prune::Predicate> hints;  // of the filters that stay in the plan
  std::set<std::string, std::less<>> taken_files;
  // Guesses about the fields that joins equate: see join_keys.h.
  std::map<int, int64_t> distinct_counts;
  prune::Predicate joined_ranges;
  // DuckDB narrows a correlated subquery to the outer rows only if it sees a filter. So, while it optimizes,
  // a scan within one shows it a table filter that does nothing.
  bool shows_filter = false;
  std::optional<TopN> top;
  std::vector<scan::Need> needs;  // for each column; empty unless statistics may stand in for rows

  bool is_weighed = false;  // its size may decide the plan, or is shown, so statistics are worth loading
  mutable std::optional<stats::TableStatistics> knowledge;
  mutable std::optional<stats::Estimate> estimate;  // of the filters so far

  mutable int64_t rows_of_largest = 0;  // table in the query; 0 unless the scan may be staged
  mutable std::shared_ptr<const Stage> stage;
  prune::Predicate unstaged;  // the part of `exact` that came after the stage
  std::vector<StagedKeys> staged_keys;

  mutable prune::Predicate planned_by;
  mutable std::shared_ptr<const table::ScanPlan> planned;
};

// DuckDB copies and compares plans by serializing them. Bind data is written as its place in a list that the
// planning thread keeps, equal ones sharing a place, until forget_serialized_bindings().
void serialize_binding(duckdb::Serializer& serializer, duckdb::optional_ptr<duckdb::FunctionData> bind_data,
                       const duckdb::BoundTableFunction& function);
duckdb::unique_ptr<duckdb::FunctionData> deserialize_binding(duckdb::Deserializer& deserializer,
                                                             duckdb::BoundTableFunction& function);
void forget_serialized_bindings();

}  // namespace skipstone::sql
