// The operator on top of DELETE, UPDATE and MERGE INTO. Each input row takes the first clause that fits it.
// When the input ends, the changes are staged in the SQL transaction.
#pragma once

#include <duckdb.hpp>
#include <duckdb/common/enums/merge_action_type.hpp>
#include <duckdb/execution/physical_operator.hpp>
#include <optional>
#include <vector>

#include "rewrite/row_changes.h"
#include "sql/context.h"

namespace skipstone::sql {

struct ChangeClause {
  duckdb::MergeActionCondition when = duckdb::MergeActionCondition::WHEN_MATCHED;
  duckdb::unique_ptr<duckdb::Expression> condition;  // null: always
  duckdb::MergeActionType action = duckdb::MergeActionType::MERGE_DELETE;
  // For an insert or update, the new row in RowChanges::row_schema(). For a delete with RETURNING, the
  // old row. For an error, its message, if any.
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> values;
};

struct ChangePlan {
  TableName table;
  rewrite::RowOperation operation = rewrite::RowOperation::kDelete;
  std::vector<ChangeClause> clauses;
  duckdb::idx_t address_column = 0;                   // the target's rowid; NULL where no target row matched
  std::optional<duckdb::idx_t> source_marker_column;  // NULL where no source row matched
  bool returning = false;
  std::vector<table::FileTask> whole_files;  // deleted besides the input rows
};

class ChangeOperator : public duckdb::PhysicalOperator {
 public:
  ChangeOperator(duckdb::PhysicalPlan& physical_plan, duckdb::vector<duckdb::LogicalType> output_types,
                 ChangePlan plan);

  std::string GetName() const override;
  duckdb::InsertionOrderPreservingMap<std::string> ParamsToString() const override;

  bool IsSink() const override { return true; }
  bool ParallelSink() const override { return true; }
  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(
      duckdb::ClientContext& context) const override;
  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(
      duckdb::ExecutionContext& context) const override;
  duckdb::SinkResultType Sink(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override;
  duckdb::SinkCombineResultType Combine(duckdb::ExecutionContext& context,
                                        duckdb::OperatorSinkCombineInput& input) const override;
  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& pipeline, duckdb::Event& event,
                                    duckdb::ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override;

  bool IsSource() const override { return true; }
  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& context, duckdb::DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override;

 private:
  ChangePlan plan_;
};

}  // namespace skipstone::sql
