#include "sql/functions/workload/query_scans.h"

#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/delete_query_node.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/query_node/update_query_node.hpp>
#include <duckdb/parser/statement/list.hpp>
#include <duckdb/parser/tableref/list.hpp>

namespace skipstone::sql {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionType;
using duckdb::Identifier;
using duckdb::ParsedExpression;
using Column = QueryScans::Column;

// WITH clauses that each use the one before twice would otherwise take exponential time.
constexpr int kMaxTableReferences = 1000;

// A column that a part of a query can see, with the table's column that it is unchanged, if any.
struct Visible {
  Identifier relation;
  Identifier name;
  std::optional<Column> source;
};
using Scope = std::vector<Visible>;

// Scans are numbered as they are met, so those of one side of a join are a range.
struct ScanRange {
  size_t first = 0;
  size_t end = 0;

  bool has(size_t scan) const { return first <= scan && scan < end; }
};

// The column that a reference names, and the struct fields that follow it.
struct Resolved {
  Column column;
  std::vector<Identifier> fields;
};

std::optional<Resolved> resolve(const ParsedExpression& expression, const Scope& scope) {
  if (expression.GetExpressionClass() != ExpressionClass::COLUMN_REF) return std::nullopt;
  const auto& names = expression.Cast<duckdb::ColumnRefExpression>().ColumnNames();
  for (size_t at = names.size(); at-- > 0;) {
    for (const Visible& visible : scope) {
      if (visible.name != names[at] || (at > 0 && visible.relation != names[at - 1])) continue;
      if (!visible.source) return std::nullopt;
      return Resolved{*visible.source, {names.begin() + static_cast<ptrdiff_t>(at) + 1, names.end()}};
    }
  }
  return std::nullopt;
}

std::optional<Column> whole_column(const ParsedExpression& expression, const Scope& scope) {
  const std::optional<Resolved> resolved = resolve(expression, scope);
  return resolved && resolved->fields.empty() ? std::optional(resolved->column) : std::nullopt;
}

// Renames the columns as their table does. False unless all are of that scan.
bool rename_columns(ParsedExpression& expression, const Scope& scope, size_t scan, bool& has_column) {
  if (expression.GetExpressionClass() == ExpressionClass::SUBQUERY) return false;
  if (expression.GetExpressionClass() == ExpressionClass::COLUMN_REF) {
    auto& names = expression.Cast<duckdb::ColumnRefExpression>().ColumnNamesMutable();
    const std::optional<Resolved> resolved = resolve(expression, scope);
    // The parser takes current_date and the like for columns.
    if (!resolved) return names.size() == 1 && names[0].StartsWith("current_");
    names = {Identifier(resolved->column.name)};
    names.insert(names.end(), resolved->fields.begin(), resolved->fields.end());
    has_column = true;
    return resolved->column.scan == scan;
  }
  bool is_own = true;
  duckdb::ParsedExpressionIterator::EnumerateChildren(expression, [&](ParsedExpression& child) {
    is_own = is_own && rename_columns(child, scope, scan, has_column);
  });
  return is_own;
}

// What a condition implies for one scan's rows, if anything.
std::optional<std::string> implied(const ParsedExpression& condition, const Scope& scope, size_t scan) {
  if (condition.GetExpressionClass() != ExpressionClass::CONJUNCTION) {
    const auto renamed = condition.Copy();
    bool has_column = false;
    return rename_columns(*renamed, scope, scan, has_column) && has_column
               ? std::optional(renamed->ToString())
               : std::nullopt;
  }
  const bool is_or = condition.GetExpressionType() == ExpressionType::CONJUNCTION_OR;
  std::vector<std::string> terms;
  for (const auto& child : condition.Cast<duckdb::ConjunctionExpression>().GetChildren()) {
    std::optional<std::string> term = implied(*child, scope, scan);
    if (!term && is_or) return std::nullopt;
    if (term) terms.push_back(std::move(*term));
  }
  return terms.empty() ? std::nullopt
                       : std::optional(fmt::format("({})", fmt::join(terms, is_or ? " OR " : " AND ")));
}

Scope as_relation(Scope scope, const Identifier& relation, const duckdb::vector<Identifier>& column_names) {
  for (size_t i = 0; i < scope.size(); ++i) {
    scope[i].relation = relation;
    if (i < column_names.size()) scope[i].name = column_names[i];
  }
  return scope;
}

class ScanFinder {
 public:
  explicit ScanFinder(const TableFinder& find_table) : find_table_(find_table) {}

  QueryScans find(duckdb::SQLStatement& statement) && {
    if (statement.type == duckdb::StatementType::SELECT_STATEMENT) {
      query(*statement.Cast<duckdb::SelectStatement>().node);
    } else if (statement.type == duckdb::StatementType::INSERT_STATEMENT) {
      auto& insert = *statement.Cast<duckdb::InsertStatement>().node;
      declare(insert.cte_map);
      if (insert.select_statement) query(*insert.select_statement->node);
    } else if (statement.type == duckdb::StatementType::CREATE_STATEMENT) {
      duckdb::CreateInfo& info = *statement.Cast<duckdb::CreateStatement>().info;
      if (info.type == duckdb::CatalogType::TABLE_ENTRY && info.Cast<duckdb::CreateTableInfo>().query) {
        query(*info.Cast<duckdb::CreateTableInfo>().query->node);
      }
    } else if (statement.type == duckdb::StatementType::DELETE_STATEMENT) {
      auto& deletion = *statement.Cast<duckdb::DeleteStatement>().node;
      filtered(*deletion.table, deletion.condition.get());
    } else if (statement.type == duckdb::StatementType::UPDATE_STATEMENT) {
      auto& update = *statement.Cast<duckdb::UpdateStatement>().node;
      filtered(*update.table, update.set_info->condition.get());
    }
    return std::move(found_);
  }

 private:
  using NamedQuery = std::pair<Identifier, duckdb::CommonTableExpressionInfo*>;

  void declare(duckdb::CommonTableExpressionMap& clause) {
    for (auto& [name, info] : clause.map) named_.emplace_back(name, info.get());
  }

  // Gives the query's result columns.
  Scope query(duckdb::QueryNode& node) {
    const size_t outer_names = named_.size();
    declare(node.cte_map);
    Scope result;
    if (node.type == duckdb::QueryNodeType::SELECT_NODE) {
      result = select(node.Cast<duckdb::SelectNode>());
    } else if (node.type == duckdb::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<duckdb::SetOperationNode>().children) query(*child);
    }
    named_.resize(outer_names);
    // A filter on the result of a LIMIT does not reach the table.
    if (std::ranges::any_of(node.modifiers, [](const auto& modifier) {
          return modifier->type == duckdb::ResultModifierType::LIMIT_MODIFIER;
        })) {
      for (Visible& column : result) column.source.reset();
    }
    return result;
  }

  Scope select(duckdb::SelectNode& node) {
    const Scope scope = filtered(*node.from_table, node.where_clause.get());
    if (node.having) subqueries(*node.having);
    Scope result;
    for (auto& expression : node.select_list) {
      if (expression->GetExpressionClass() != ExpressionClass::STAR) {
        subqueries(*expression);
        result.push_back({.name = expression->GetName(), .source = whole_column(*expression, scope)});
        continue;
      }
      const Identifier& relation = expression->Cast<duckdb::StarExpression>().RelationName();
      std::ranges::copy_if(scope, std::back_inserter(result), [&](const Visible& column) {
        return relation.empty() || column.relation == relation;
      });
    }
    return result;
  }

  Scope filtered(duckdb::TableRef& source, ParsedExpression* condition) {
    const size_t first = found_.scans.size();
    Scope scope = from(source);
    if (condition != nullptr) apply(*condition, scope, {first, found_.scans.size()});
    return scope;
  }

  Scope from(duckdb::TableRef& source) {
    if (++table_references_ > kMaxTableReferences) return {};
    if (source.type == duckdb::TableReferenceType::BASE_TABLE)
      return named_table(source.Cast<duckdb::BaseTableRef>());
    if (source.type == duckdb::TableReferenceType::JOIN) return join(source.Cast<duckdb::JoinRef>());
    if (source.type != duckdb::TableReferenceType::SUBQUERY) return {};
    return as_relation(query(*source.Cast<duckdb::SubqueryRef>().subquery->node), source.alias,
                       source.column_name_alias);
  }

  Scope named_table(const duckdb::BaseTableRef& source) {
    const Identifier& relation = source.alias.empty() ? source.Table() : source.alias;
    for (size_t i = named_.size(); source.GetQualifiedName().Schema().empty() && i-- > 0;) {
      if (named_[i].first != source.Table()) continue;
      // It sees only the names declared before it.
      duckdb::CommonTableExpressionInfo& info = *named_[i].second;
      std::vector<NamedQuery> all =
          std::exchange(named_, {named_.begin(), named_.begin() + static_cast<ptrdiff_t>(i)});
      Scope scope = as_relation(query(*info.query_node), relation, info.aliases);
      named_ = std::move(all);
      return as_relation(std::move(scope), relation, source.column_name_alias);
    }
    table::TablePtr table = find_table_(source);
    if (!table) {
      found_.unknown_tables.push_back(source.Table().GetIdentifierName());
      return {};
    }
    Scope scope;
    for (const iceberg::Field& field : table->schema().fields) {
      scope.push_back({.name = Identifier(field.name), .source = Column{found_.scans.size(), field.name}});
    }
    found_.scans.push_back({std::move(table)});
    return as_relation(std::move(scope), relation, source.column_name_alias);
  }

  Scope join(duckdb::JoinRef& source) {
    const size_t first = found_.scans.size();
    Scope scope = from(*source.left);
    const size_t middle = found_.scans.size();
    const Scope right = from(*source.right);
    // An outer join keeps the rows of its outer side whatever its condition says.
    using enum duckdb::JoinType;
    const bool keeps_left = source.type == LEFT || source.type == OUTER || source.type == ANTI;
    const bool keeps_right = source.type == RIGHT || source.type == OUTER;
    const ScanRange limited{keeps_left ? middle : first, keeps_right ? middle : found_.scans.size()};
    for (const Identifier& name : source.using_columns) {
      const duckdb::ColumnRefExpression column(name);
      link(whole_column(column, scope), whole_column(column, right), limited);
    }
    scope.insert(scope.end(), right.begin(), right.end());
    if (source.condition) apply(*source.condition, scope, limited);
    return scope;
  }

  void link(const std::optional<Column>& left, const std::optional<Column>& right, ScanRange limited) {
    if (!left || !right || left->scan == right->scan) return;
    if (limited.has(left->scan)) found_.links.emplace_back(*left, *right);
    if (limited.has(right->scan)) found_.links.emplace_back(*right, *left);
  }

  void apply(ParsedExpression& condition, const Scope& scope, ScanRange limited) {
    if (condition.GetExpressionType() == ExpressionType::CONJUNCTION_AND) {
      for (auto& child : condition.Cast<duckdb::ConjunctionExpression>().GetChildren())
        apply(*child, scope, limited);
      return;
    }
    if (condition.GetExpressionClass() == ExpressionClass::SUBQUERY) {
      auto& test = condition.Cast<duckdb::SubqueryExpression>();
      const Scope result = query(*test.Subquery()->node);
      const bool is_in = test.GetSubqueryType() == duckdb::SubqueryType::ANY &&
                         test.GetComparisonType() == ExpressionType::COMPARE_EQUAL;
      if (is_in && result.size() == 1)
        link(whole_column(*test.GetChild(), scope), result.front().source, limited);
      return;
    }
    if (condition.GetExpressionType() == ExpressionType::COMPARE_EQUAL) {
      const auto& equality = condition.Cast<duckdb::ComparisonExpression>();
      link(whole_column(equality.Left(), scope), whole_column(equality.Right(), scope), limited);
    }
    for (size_t scan = limited.first; scan < limited.end; ++scan) {
      if (auto text = implied(condition, scope, scan))
        found_.scans[scan].conditions.push_back(std::move(*text));
    }
    subqueries(condition);
  }

  void subqueries(ParsedExpression& expression) {
    if (expression.GetExpressionClass() == ExpressionClass::SUBQUERY)
      query(*expression.Cast<duckdb::SubqueryExpression>().Subquery()->node);
    duckdb::ParsedExpressionIterator::EnumerateChildren(expression,
                                                        [&](ParsedExpression& child) { subqueries(child); });
  }

  const TableFinder& find_table_;
  QueryScans found_;
  std::vector<NamedQuery> named_;  // by the WITH clauses in force, innermost last
  int table_references_ = 0;
};

}  // namespace

QueryScans find_scans(duckdb::SQLStatement& statement, const TableFinder& find_table) {
  return ScanFinder(find_table).find(statement);
}

}  // namespace skipstone::sql
