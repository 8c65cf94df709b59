#include "sql/workarounds/date_trunc.h"

#include <duckdb/common/enums/date_part_specifier.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/optimizer/rule/date_trunc_simplification.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

namespace skipstone::sql {
namespace {

using duckdb::DatePartSpecifier;
using duckdb::Expression;

bool is_ordinary_unit(const duckdb::Value& unit_name, const duckdb::LogicalType& column) {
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

std::optional<duckdb::Value> evaluate_at(duckdb::ClientContext& context, const Expression& comparison,
                                         int64_t micros) {
  auto copy = comparison.Copy();
  duckdb::ExpressionIterator::VisitExpressionMutable<duckdb::BoundColumnRefExpression>(
      copy, [&](auto&, duckdb::unique_ptr<Expression>& column) {
        column = duckdb::make_uniq<duckdb::BoundConstantExpression>(
            duckdb::Value::TIMESTAMPTZ(duckdb::timestamp_tz_t(micros)));
      });
  duckdb::Value result;
  return duckdb::ExpressionExecutor::TryEvaluateScalar(context, *copy, result) ? std::optional(result)
                                                                               : std::nullopt;
}

// date_trunc keeps order, so the range is right if the two agree on both sides of each of its ends.
bool agree_at_ends(duckdb::ClientContext& context, const Expression& comparison, const Expression& range) {
  bool agree = true;
  duckdb::ExpressionIterator::VisitExpression<duckdb::BoundConstantExpression>(
      range, [&](const auto& constant) {
        const duckdb::Value& end = constant.GetValue();
        if (end.IsNull() || end.type().id() != duckdb::LogicalTypeId::TIMESTAMP_TZ) return;
        const int64_t micros = duckdb::TimestampTZValue::Get(end).value;
        for (const int64_t instant : {micros - 1, micros}) {
          const auto right = evaluate_at(context, comparison, instant);
          const auto rewritten = evaluate_at(context, range, instant);
          agree = agree && right && rewritten && duckdb::Value::NotDistinctFrom(*right, *rewritten);
        }
      });
  return agree;
}

class RestrictedRule final : public duckdb::DateTruncSimplificationRule {
 public:
  using DateTruncSimplificationRule::DateTruncSimplificationRule;

  // The bindings are the comparison, the call, its unit, its column and the constant.
  duckdb::unique_ptr<Expression> Apply(duckdb::LogicalOperator& op,
                                       duckdb::vector<duckdb::reference<Expression>>& bindings,
                                       bool& changes_made, bool is_root) override {
    const duckdb::Value& unit = bindings[2].get().Cast<duckdb::BoundConstantExpression>().GetValue();
    const duckdb::LogicalType& column = bindings[3].get().GetReturnType();
    if (!is_ordinary_unit(unit, column)) return nullptr;
    if (column.id() != duckdb::LogicalTypeId::TIMESTAMP_TZ)
      return DateTruncSimplificationRule::Apply(op, bindings, changes_made, is_root);

    // The rule may work in place, so it is tried on a copy.
    const Expression& comparison = bindings[0].get();
    auto range = comparison.Copy();
    duckdb::vector<duckdb::reference<Expression>> copied;
    bool is_changed = false;
    root->Match(*range, copied);
    if (auto replaced = DateTruncSimplificationRule::Apply(op, copied, is_changed, is_root)) {
      range = std::move(replaced);
      is_changed = true;
    }
    return is_changed && agree_at_ends(GetContext(), comparison, *range) ? std::move(range) : nullptr;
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
