#include "sql/workarounds/date_trunc.h"

#include <duckdb/common/enums/date_part_specifier.hpp>
#include <duckdb/optimizer/rule/date_trunc_simplification.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>

namespace skipstone::sql {
namespace {

using duckdb::DatePartSpecifier;
using duckdb::Expression;

bool is_rewritten_right(const duckdb::Value& unit_name, const duckdb::LogicalType& column) {
  DatePartSpecifier unit{};
  if (unit_name.IsNull() || !duckdb::TryGetDatePartSpecifier(unit_name.ToString(), unit)) return false;
  switch (unit) {
    case DatePartSpecifier::YEAR:
    case DatePartSpecifier::QUARTER:
    case DatePartSpecifier::MONTH:
    case DatePartSpecifier::WEEK:
    case DatePartSpecifier::DAY:
      return true;
    case DatePartSpecifier::HOUR:
    case DatePartSpecifier::MINUTE:
    case DatePartSpecifier::SECOND:
      return column.id() != duckdb::LogicalTypeId::DATE;
    default:
      return false;
  }
}

class RestrictedRule final : public duckdb::DateTruncSimplificationRule {
 public:
  using DateTruncSimplificationRule::DateTruncSimplificationRule;

  // The bindings are the comparison, the call, its unit, its column and the constant.
  duckdb::unique_ptr<Expression> Apply(duckdb::LogicalOperator& op,
                                       duckdb::vector<duckdb::reference<Expression>>& bindings,
                                       bool& changes_made, bool is_root) override {
    const duckdb::Value& unit = bindings[2].get().Cast<duckdb::BoundConstantExpression>().GetValue();
    if (!is_rewritten_right(unit, bindings[3].get().GetReturnType())) return nullptr;
    return DateTruncSimplificationRule::Apply(op, bindings, changes_made, is_root);
  }
};

}  // namespace

void restrict_date_trunc_rule(duckdb::Optimizer& optimizer) {
  for (duckdb::unique_ptr<duckdb::Rule>& rule : optimizer.rewriter.rules) {
    if (dynamic_cast<duckdb::DateTruncSimplificationRule*>(rule.get()) != nullptr)
      rule = duckdb::make_uniq<RestrictedRule>(optimizer.rewriter);
  }
}

}  // namespace skipstone::sql
