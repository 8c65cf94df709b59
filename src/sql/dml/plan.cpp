#include "sql/dml/plan.h"

#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/operator/logical_merge_into.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "sql/catalog/table_entry.h"
#include "sql/convert/errors.h"
#include "sql/dml/change_operator.h"
#include "sql/scan/table_scan.h"
#include "sql/workarounds/merge_clauses.h"

namespace skipstone::sql {
namespace {

using duckdb::idx_t;
using duckdb::MergeActionType;
using Expressions = duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>;

// A row of NULL lineage and default values, for an insert or update to fill in.
Expressions default_row(duckdb::TableCatalogEntry& table, const Expressions& defaults) {
  Expressions row;
  for (const auto& value : defaults) row.push_back(value->Copy());
  for (int column = 0; table.Cast<TableEntry>().has_row_lineage() && column < 2; ++column) {
    row.push_back(
        duckdb::make_uniq<duckdb::BoundConstantExpression>(duckdb::Value(duckdb::LogicalType::BIGINT)));
  }
  return row;
}

Expressions updated_row(Expressions row, const duckdb::vector<duckdb::PhysicalIndex>& columns,
                        Expressions values) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if (values[i]->GetExpressionType() == duckdb::ExpressionType::VALUE_DEFAULT) continue;
    row[columns[i].index] = std::move(values[i]);
  }
  return row;
}

Expressions inserted_row(Expressions row, Expressions values) {
  std::ranges::move(values, row.begin());
  return row;
}

// `columns` gives the place in the input of each of the table's columns.
Expressions deleted_row(duckdb::TableCatalogEntry& table, const duckdb::vector<idx_t>& columns) {
  const duckdb::vector<duckdb::LogicalType> types = table.GetTypes();
  Expressions row;
  for (const idx_t column : columns)
    row.push_back(duckdb::make_uniq<duckdb::BoundReferenceExpression>(types[row.size()], column));
  return row;
}

// The files that a DELETE empties, when its whole condition is in the hands of the scan below it.
std::vector<table::FileTask> take_whole_files(duckdb::LogicalOperator& input) {
  if (input.type == duckdb::LogicalOperatorType::LOGICAL_PROJECTION)
    return take_whole_files(*input.children[0]);
  if (input.type != duckdb::LogicalOperatorType::LOGICAL_GET) return {};
  auto& get = input.Cast<duckdb::LogicalGet>();
  if (!is_table_scan(get.bind_data.get()) || get.table_filters.HasFilters() ||
      get.table_filters.HasMultiColumnFilters() || get.dynamic_filters)
    return {};
  return guarded([&] { return take_matching_files(*get.bind_data); });
}

duckdb::PhysicalOperator& make_operator(duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalOperator& op,
                                        duckdb::TableCatalogEntry& table, ChangePlan plan,
                                        duckdb::PhysicalOperator& child) {
  plan.table = table.Cast<TableEntry>().table_name();
  auto& result = planner.Make<ChangeOperator>(op.types, std::move(plan));
  result.children.push_back(child);
  return result;
}

// How many of the plan's operators change a table of the warehouse.
int count_writes(duckdb::LogicalOperator& op) {
  const auto writes = [&]<typename Write>(const Write* write) {
    return write != nullptr && dynamic_cast<const TableEntry*>(&write->table) != nullptr;
  };
  const auto* create = dynamic_cast<duckdb::LogicalCreateTable*>(&op);
  int count = writes(dynamic_cast<duckdb::LogicalInsert*>(&op)) ||
                      writes(dynamic_cast<duckdb::LogicalUpdate*>(&op)) ||
                      writes(dynamic_cast<duckdb::LogicalDelete*>(&op)) ||
                      writes(dynamic_cast<duckdb::LogicalMergeInto*>(&op)) ||
                      (create != nullptr && !create->schema.ParentCatalog().IsDuckCatalog())
                  ? 1
                  : 0;
  for (const auto& child : op.children) count += count_writes(*child);
  return count;
}

// DuckDB offers them to the RETURNING of a DELETE, but then takes one for another.
void refuse_hidden_columns(const duckdb::LogicalOperator& returning, const duckdb::LogicalDelete& removal) {
  for (const auto& expression : returning.expressions) {
    duckdb::ExpressionIterator::VisitExpression<duckdb::BoundColumnRefExpression>(
        *expression, [&](const duckdb::BoundColumnRefExpression& column) {
          if (column.Binding().table_index == removal.table_index &&
              column.Binding().column_index.GetIndex() >= removal.return_columns.size())
            throw duckdb::BinderException("RETURNING cannot give the hidden column " + column.GetName());
        });
  }
}

// For RETURNING, DuckDB has the scan of a DELETE give every column, but refers to none of them. This lists
// them after the row's address, so that they are followed through any join.
void refer_to_returned_columns(duckdb::LogicalOperator& op, const duckdb::LogicalOperator& parent) {
  for (const auto& child : op.children) refer_to_returned_columns(*child, op);
  auto* removal = dynamic_cast<duckdb::LogicalDelete*>(&op);
  // EXECUTE shows the plan again, after its own planner has been here.
  if (removal == nullptr || removal->table.IsDuckTable() || !removal->return_chunk ||
      op.expressions.size() > 1)
    return;
  refuse_hidden_columns(parent, *removal);
  const duckdb::TableIndex scan =
      op.expressions[0]->Cast<duckdb::BoundColumnRefExpression>().Binding().table_index;
  const duckdb::vector<duckdb::LogicalType> types = removal->table.GetTypes();
  for (size_t column = 0; column < removal->return_columns.size(); ++column) {
    op.expressions.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(
        types[column],
        duckdb::ColumnBinding(scan, duckdb::ProjectionIndex(removal->return_columns[column]))));
  }
}

void prepare_writes(duckdb::PlannerExtensionInput& /*input*/, duckdb::BoundStatement& statement) {
  if (!statement.plan) return;
  const int writes = count_writes(*statement.plan);
  if (writes == 1) refer_to_returned_columns(*statement.plan, *statement.plan);
  // Each would stage its files without seeing the other's, and so could bring back rows that the other
  // removed.
  if (writes > 1) {
    throw duckdb::NotImplementedException(
        "A statement can change the warehouse only once. Run the changes one after another, between BEGIN "
        "and COMMIT");
  }
}

}  // namespace

void register_write_passes(duckdb::DatabaseInstance& database) {
  duckdb::PlannerExtension pass;
  pass.post_bind_function = prepare_writes;
  duckdb::PlannerExtension::Register(duckdb::DBConfig::GetConfig(database), std::move(pass));

  compute_in_merge_clauses(database);
}

duckdb::PhysicalOperator& plan_delete(duckdb::ClientContext& /*context*/,
                                      duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalDelete& op) {
  ChangePlan plan{.operation = rewrite::RowOperation::kDelete,
                  .address_column = op.expressions[0]->Cast<duckdb::BoundReferenceExpression>().Index(),
                  .returning = op.return_chunk};
  op.expressions.erase(op.expressions.begin());
  plan.clauses.push_back({.action = MergeActionType::MERGE_DELETE, .values = std::move(op.expressions)});
  if (!op.return_chunk) plan.whole_files = take_whole_files(*op.children[0]);
  return make_operator(planner, op, op.table, std::move(plan), planner.CreatePlan(*op.children[0]));
}

duckdb::PhysicalOperator& plan_update(duckdb::ClientContext& /*context*/,
                                      duckdb::PhysicalPlanGenerator& planner, duckdb::LogicalUpdate& op) {
  duckdb::PhysicalOperator& child = planner.CreatePlan(*op.children[0]);
  ChangePlan plan{.operation = rewrite::RowOperation::kUpdate,
                  .address_column = child.GetTypes().size() - op.table.GetRowIdColumns().size(),
                  .returning = op.return_chunk};
  plan.clauses.push_back({.action = MergeActionType::MERGE_UPDATE,
                          .values = updated_row(default_row(op.table, op.bound_defaults), op.columns,
                                                std::move(op.expressions))});
  return make_operator(planner, op, op.table, std::move(plan), child);
}

duckdb::PhysicalOperator& plan_merge_into(duckdb::ClientContext& /*context*/,
                                          duckdb::PhysicalPlanGenerator& planner,
                                          duckdb::LogicalMergeInto& op, duckdb::PhysicalOperator& child) {
  ChangePlan plan{.operation = rewrite::RowOperation::kMerge,
                  .address_column = op.row_id_start,
                  .returning = op.return_chunk};
  if (op.source_marker.IsValid()) plan.source_marker_column = op.source_marker.GetIndex();
  for (auto& [when, actions] : op.actions) {
    for (auto& action : actions) {
      ChangeClause clause{
          .when = when, .condition = std::move(action->condition), .action = action->action_type};
      if (clause.action == MergeActionType::MERGE_UPDATE) {
        clause.values = updated_row(default_row(op.table, op.bound_defaults), action->columns,
                                    std::move(action->expressions));
      } else if (clause.action == MergeActionType::MERGE_INSERT) {
        clause.values =
            inserted_row(default_row(op.table, op.bound_defaults), std::move(action->expressions));
      } else if (clause.action == MergeActionType::MERGE_DELETE) {
        clause.values = deleted_row(op.table, op.delete_return_columns);
      } else {
        clause.values = std::move(action->expressions);
      }
      plan.clauses.push_back(std::move(clause));
    }
  }
  return make_operator(planner, op, op.table, std::move(plan), child);
}

}  // namespace skipstone::sql
