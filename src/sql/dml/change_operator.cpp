#include "sql/dml/change_operator.h"

#include <deque>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/parser/query_node/merge_query_node.hpp>

#include "sql/convert/arrow_bridge.h"
#include "sql/convert/errors.h"
#include "sql/dml/writer_memory.h"
#include "sql/scan/table_scan.h"

namespace skipstone::sql {
namespace {

using duckdb::DataChunk;
using duckdb::idx_t;
using duckdb::MergeActionCondition;
using duckdb::MergeActionType;
using duckdb::SelectionVector;

// The rows for RETURNING, held where DuckDB can spill them. Thread-safe until the first next().
class ReturnedRows {
 public:
  ReturnedRows(duckdb::ClientContext& context, const duckdb::vector<duckdb::LogicalType>& types,
               size_t table_columns)
      : rows_(duckdb::BufferManager::GetBufferManager(context), types), table_columns_(table_columns) {}

  // The table's columns are followed by MERGE's action, or by DELETE's hidden columns, which are left NULL.
  void add(DataChunk& rows, const duckdb::Value& action) {
    DataChunk named;
    named.InitializeEmpty(rows_.Types());
    for (size_t column = 0; column < named.ColumnCount(); ++column) {
      duckdb::Vector& out = named.data[column];
      if (column < table_columns_) {
        out.Reference(rows.data[column]);
      } else {
        out.Reference(action.IsNull() ? duckdb::Value(out.GetType()) : action, duckdb::count_t(rows.size()));
      }
    }
    const std::scoped_lock lock(mutex_);
    rows_.Append(named);
  }

  bool next(DataChunk& chunk) {
    if (!scan_) {
      rows_.InitializeScan(scan_.emplace(), duckdb::ColumnDataScanProperties::DISALLOW_ZERO_COPY);
    }
    return rows_.Scan(*scan_, chunk);
  }

 private:
  std::mutex mutex_;
  duckdb::ColumnDataCollection rows_;
  size_t table_columns_;
  std::optional<duckdb::ColumnDataScanState> scan_;
};

struct SharedState : duckdb::GlobalSinkState {
  SharedState(duckdb::ClientContext& context, const ChangePlan& plan)
      : table(write_table(context, plan.table).table()),
        changes(std::make_unique<rewrite::RowChanges>(table, plan.operation, resources_of(context))),
        memory(std::in_place, context, resources_of(context)) {}

  table::TablePtr table;
  std::unique_ptr<rewrite::RowChanges> changes;
  std::optional<WriterMemory> memory;  // until all rows have come
  std::atomic<int64_t> changed_rows = 0;
  std::optional<ReturnedRows> returned;
};

class ThreadState : public duckdb::LocalSinkState {
 public:
  ThreadState(duckdb::ClientContext& context, const ChangePlan& plan, SharedState& shared,
              const duckdb::vector<duckdb::LogicalType>& input_types)
      : context_(context),
        plan_(plan),
        shared_(shared),
        input_types_(input_types),
        new_rows_(shared.changes->row_schema()) {
    for (const ChangeClause& clause : plan.clauses) {
      Evaluators& evaluators = evaluators_.emplace_back(context);
      if (clause.condition) evaluators.condition.AddExpression(*clause.condition);
      duckdb::vector<duckdb::LogicalType> types;
      for (const auto& value : clause.values) {
        evaluators.values.AddExpression(*value);
        types.push_back(value->GetReturnType());
      }
      if (!types.empty()) evaluators.output.Initialize(context, types);
    }
  }

  void take(DataChunk& chunk) {
    duckdb::UnifiedVectorFormat addresses;
    chunk.data[plan_.address_column].ToUnifiedFormat(addresses);
    duckdb::UnifiedVectorFormat markers;
    if (plan_.source_marker_column) chunk.data[*plan_.source_marker_column].ToUnifiedFormat(markers);

    std::array<std::vector<duckdb::sel_t>, 3> by_match;
    for (idx_t row = 0; row < chunk.size(); ++row) {
      const MergeActionCondition match =
          !addresses.validity.RowIsValid(addresses.sel->get_index(row))
              ? MergeActionCondition::WHEN_NOT_MATCHED_BY_TARGET
          : plan_.source_marker_column && !markers.validity.RowIsValid(markers.sel->get_index(row))
              ? MergeActionCondition::WHEN_NOT_MATCHED_BY_SOURCE
              : MergeActionCondition::WHEN_MATCHED;
      by_match.at(static_cast<size_t>(match)).push_back(row);
    }
    for (size_t i = 0; i < plan_.clauses.size(); ++i) {
      const ChangeClause& clause = plan_.clauses[i];
      std::vector<duckdb::sel_t> rows = claim(i, chunk, by_match.at(static_cast<size_t>(clause.when)));
      if (clause.action == MergeActionType::MERGE_UPDATE || clause.action == MergeActionType::MERGE_DELETE) {
        remove(rows, addresses);
      }
      if (rows.empty() || clause.action == MergeActionType::MERGE_DO_NOTHING) continue;
      shared_.changed_rows += static_cast<int64_t>(rows.size());
      if (clause.action != MergeActionType::MERGE_DELETE || shared_.returned) evaluate(i, chunk, rows);
    }
  }

  void flush() {
    if (new_rows_.rows() > 0) shared_.changes->add_rows(new_rows_.finish());
  }

 private:
  struct Evaluators {
    explicit Evaluators(duckdb::ClientContext& context) : condition(context), values(context) {}
    duckdb::ExpressionExecutor condition;
    duckdb::ExpressionExecutor values;
    DataChunk output;
  };

  void slice(const DataChunk& chunk, std::vector<duckdb::sel_t>& rows, DataChunk& out) const {
    out.InitializeEmpty(input_types_);
    out.Slice(chunk, SelectionVector(rows.data(), rows.size()), rows.size());
  }

  // Takes from `waiting` the rows that meet the clause's condition.
  std::vector<duckdb::sel_t> claim(size_t clause, DataChunk& chunk, std::vector<duckdb::sel_t>& waiting) {
    if (waiting.empty() || !plan_.clauses[clause].condition) return std::exchange(waiting, {});
    DataChunk candidates;
    slice(chunk, waiting, candidates);
    SelectionVector passing(waiting.size());
    const idx_t count = evaluators_[clause].condition.SelectExpression(candidates, passing);
    constexpr duckdb::sel_t kClaimed = STANDARD_VECTOR_SIZE;
    std::vector<duckdb::sel_t> claimed(count);
    for (idx_t i = 0; i < count; ++i) claimed[i] = std::exchange(waiting[passing.get_index(i)], kClaimed);
    std::erase(waiting, kClaimed);
    return claimed;
  }

  // Leaves in `rows` those whose target row was not removed already.
  void remove(std::vector<duckdb::sel_t>& rows, const duckdb::UnifiedVectorFormat& addresses) {
    const auto address_of = [&](duckdb::sel_t row) {
      return duckdb::UnifiedVectorFormat::GetData<int64_t>(addresses)[addresses.sel->get_index(row)];
    };
    if (!std::ranges::is_sorted(rows, {}, address_of)) std::ranges::stable_sort(rows, {}, address_of);
    constexpr duckdb::sel_t kRepeated = STANDARD_VECTOR_SIZE;
    std::vector<int64_t> positions;
    for (size_t start = 0; start < rows.size(); start += positions.size()) {
      const int64_t file = RowAddress::file_number(address_of(rows[start]));
      positions.clear();
      for (size_t i = start; i < rows.size() && RowAddress::file_number(address_of(rows[i])) == file; ++i) {
        positions.push_back(RowAddress::position(address_of(rows[i])));
      }
      for (const size_t repeated : shared_.changes->remove_rows(numbered_file(context_, file), positions)) {
        if (plan_.operation == rewrite::RowOperation::kMerge) {
          fail(ErrorKind::kInvalidInput,
               "MERGE matched more than one source row with the same row of {}. Remove the duplicates from "
               "the source, or narrow the ON condition",
               display_name(plan_.table));
        }
        rows[start + repeated] = kRepeated;
      }
    }
    std::erase(rows, kRepeated);
  }

  void evaluate(size_t index, DataChunk& chunk, std::vector<duckdb::sel_t>& rows) {
    const ChangeClause& clause = plan_.clauses[index];
    DataChunk& output = evaluators_[index].output;
    if (!clause.values.empty()) {
      DataChunk input;
      slice(chunk, rows, input);
      output.Reset();
      evaluators_[index].values.Execute(input, output);
    }
    if (clause.action == MergeActionType::MERGE_ERROR) {
      fail(ErrorKind::kInvalidInput, "MERGE reached its ERROR action {}{}",
           duckdb::MergeQueryNode::ActionConditionToString(clause.when),
           clause.values.empty() ? "" : ": " + output.GetValue(0, 0).ToString());
    }
    const bool deletes = clause.action == MergeActionType::MERGE_DELETE;
    if (shared_.returned) {
      const char* action = deletes                                          ? "DELETE"
                           : clause.action == MergeActionType::MERGE_UPDATE ? "UPDATE"
                                                                            : "INSERT";
      shared_.returned->add(output,
                            plan_.operation == rewrite::RowOperation::kMerge ? action : duckdb::Value());
    }
    if (deletes) return;
    new_rows_.append(output, [this] { flush(); });
  }

  duckdb::ClientContext& context_;
  const ChangePlan& plan_;
  SharedState& shared_;
  const duckdb::vector<duckdb::LogicalType>& input_types_;
  std::deque<Evaluators> evaluators_;  // one for each clause
  BatchBuilder new_rows_;
};

}  // namespace

ChangeOperator::ChangeOperator(duckdb::PhysicalPlan& physical_plan,
                               duckdb::vector<duckdb::LogicalType> output_types, ChangePlan plan)
    : PhysicalOperator(physical_plan, duckdb::PhysicalOperatorType::EXTENSION, std::move(output_types), 1),
      plan_(std::move(plan)) {}

std::string ChangeOperator::GetName() const {
  using enum rewrite::RowOperation;
  return plan_.operation == kDelete ? "DELETE" : plan_.operation == kUpdate ? "UPDATE" : "MERGE_INTO";
}

duckdb::InsertionOrderPreservingMap<std::string> ChangeOperator::ParamsToString() const {
  duckdb::InsertionOrderPreservingMap<std::string> parameters;
  parameters["Table"] = display_name(plan_.table);
  if (!plan_.whole_files.empty())
    parameters["Files dropped unread"] = std::to_string(plan_.whole_files.size());
  return parameters;
}

duckdb::unique_ptr<duckdb::GlobalSinkState> ChangeOperator::GetGlobalSinkState(
    duckdb::ClientContext& context) const {
  return guarded([&] {
    auto shared = duckdb::make_uniq<SharedState>(context, plan_);
    if (plan_.returning) shared->returned.emplace(context, types, shared->table->schema().fields.size());
    return shared;
  });
}

duckdb::unique_ptr<duckdb::LocalSinkState> ChangeOperator::GetLocalSinkState(
    duckdb::ExecutionContext& context) const {
  return duckdb::make_uniq<ThreadState>(context.client, plan_, sink_state->Cast<SharedState>(),
                                        children[0].get().GetTypes());
}

duckdb::SinkResultType ChangeOperator::Sink(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                                            duckdb::OperatorSinkInput& input) const {
  guarded([&] { input.local_state.Cast<ThreadState>().take(chunk); });
  return duckdb::SinkResultType::NEED_MORE_INPUT;
}

duckdb::SinkCombineResultType ChangeOperator::Combine(duckdb::ExecutionContext& /*context*/,
                                                      duckdb::OperatorSinkCombineInput& input) const {
  guarded([&] { input.local_state.Cast<ThreadState>().flush(); });
  return duckdb::SinkCombineResultType::FINISHED;
}

duckdb::SinkFinalizeType ChangeOperator::Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/,
                                                  duckdb::ClientContext& context,
                                                  duckdb::OperatorSinkFinalizeInput& input) const {
  auto& shared = input.global_state.Cast<SharedState>();
  guarded([&] {
    shared.memory.reset();
    for (const table::FileTask& file : plan_.whole_files)
      shared.changed_rows += shared.changes->remove_file(file);
    std::exchange(shared.changes, nullptr)->stage(write_table(context, plan_.table));
  });
  return duckdb::SinkFinalizeType::READY;
}

duckdb::SourceResultType ChangeOperator::GetDataInternal(duckdb::ExecutionContext& /*context*/,
                                                         DataChunk& chunk,
                                                         duckdb::OperatorSourceInput& /*input*/) const {
  auto& shared = sink_state->Cast<SharedState>();
  if (shared.returned) {
    return shared.returned->next(chunk) ? duckdb::SourceResultType::HAVE_MORE_OUTPUT
                                        : duckdb::SourceResultType::FINISHED;
  }
  chunk.data[0].Append(duckdb::Value::BIGINT(shared.changed_rows));
  return duckdb::SourceResultType::FINISHED;
}

}  // namespace skipstone::sql
