#include "sql/dml/overwrite.h"

#include <duckdb/main/relation.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>
#include <duckdb/parser/statement/relation_statement.hpp>

#include "sql/catalog/table_entry.h"

namespace skipstone::sql {
namespace {

struct LogicalOverwrite : duckdb::LogicalInsert {
  LogicalOverwrite(duckdb::LogicalInsert&& insert, Overwrite replaced)
      : LogicalInsert(insert.table, insert.table_index), overwrite(replaced) {
    children = std::move(insert.children);
    expected_types = std::move(insert.expected_types);
    bound_defaults = std::move(insert.bound_defaults);
    return_chunk = insert.return_chunk;
  }
  // A copy that was made by serializing would be a plain INSERT.
  bool SupportSerialization() const override { return false; }

  Overwrite overwrite;
};

// A relation is the one kind of statement that DuckDB lets bind itself.
class OverwriteRelation : public duckdb::Relation {
 public:
  OverwriteRelation(duckdb::ClientContext& client, duckdb::unique_ptr<duckdb::SQLStatement> insert,
                    Overwrite overwrite)
      : Relation(client.shared_from_this(), duckdb::RelationType::INSERT_RELATION),
        insert_(std::move(insert)),
        overwrite_(overwrite) {}

  duckdb::BoundStatement Bind(duckdb::Binder& binder) override {
    duckdb::BoundStatement bound = binder.Bind(*insert_->Copy());
    // Above the insert there may be common table expressions, and the projection of RETURNING.
    auto* op = &bound.plan;
    while ((*op)->type != duckdb::LogicalOperatorType::LOGICAL_INSERT && !(*op)->children.empty())
      op = &(*op)->children.back();
    auto* insert = dynamic_cast<duckdb::LogicalInsert*>(op->get());
    if (insert == nullptr || dynamic_cast<TableEntry*>(&insert->table) == nullptr) {
      throw duckdb::NotImplementedException(
          "INSERT OVERWRITE works only on the warehouse's tables, not on temporary or attached ones");
    }
    *op = duckdb::make_uniq<LogicalOverwrite>(std::move(*insert), overwrite_);
    return bound;
  }

  std::string GetQuery() override { return insert_->query; }
  std::string ToString(duckdb::idx_t /*depth*/) override { return insert_->query; }
  bool IsReadOnly() override { return false; }
  const duckdb::vector<duckdb::ColumnDefinition>& Columns() override { return no_columns_; }
  duckdb::unique_ptr<duckdb::QueryNode> GetQueryNode() override {
    throw duckdb::NotImplementedException("INSERT OVERWRITE cannot be part of a query");
  }

 private:
  duckdb::unique_ptr<duckdb::SQLStatement> insert_;
  Overwrite overwrite_;
  duckdb::vector<duckdb::ColumnDefinition> no_columns_;
};

}  // namespace

void make_overwrite(duckdb::ClientContext& context, duckdb::unique_ptr<duckdb::SQLStatement>& statement,
                    Overwrite overwrite) {
  if (auto* explain = dynamic_cast<duckdb::ExplainStatement*>(statement.get()))
    return make_overwrite(context, explain->stmt, overwrite);
  if (auto* several = dynamic_cast<duckdb::MultiStatement*>(statement.get()))
    return make_overwrite(context, several->statements.back(), overwrite);
  auto parameters = statement->named_param_map;
  statement = duckdb::make_uniq<duckdb::RelationStatement>(
      duckdb::make_shared_ptr<OverwriteRelation>(context, std::move(statement), overwrite));
  statement->named_param_map = std::move(parameters);
}

Overwrite overwrite_of(const duckdb::LogicalInsert& insert) {
  const auto* marked = dynamic_cast<const LogicalOverwrite*>(&insert);
  return marked != nullptr ? marked->overwrite : Overwrite::kNothing;
}

}  // namespace skipstone::sql
