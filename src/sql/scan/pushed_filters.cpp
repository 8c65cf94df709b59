#include "sql/scan/pushed_filters.h"

#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "sql/scan/settings.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using prune::Predicate;
using Use = scan::Conjunct::Use;

// DuckDB turns a longer list into a join, but only in a filter that stays in the plan.
constexpr size_t kMaxEvaluatedList = 10;

// Points the expression at places in `field_ids`. Fails if it needs more than primitive fields.
bool refer_to_fields(duckdb::unique_ptr<Expression>& expression, const FieldOfColumn& field_of,
                     std::vector<int>& field_ids) {
  if (const iceberg::Field* field = named_field(*expression, field_of)) {
    const size_t place = std::ranges::find(field_ids, field->id) - field_ids.begin();
    if (place == field_ids.size()) field_ids.push_back(field->id);
    expression = duckdb::make_uniq<duckdb::BoundReferenceExpression>(duckdb::Identifier(field->name),
                                                                     expression->GetReturnType(), place);
    return !field->type.is_nested();
  }
  bool usable = expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF;
  size_t children = 0;
  duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](duckdb::unique_ptr<Expression>& child) {
    usable = usable && refer_to_fields(child, field_of, field_ids);
    ++children;
  });
  const bool tests_list = expression->GetExpressionType() == duckdb::ExpressionType::COMPARE_IN ||
                          expression->GetExpressionType() == duckdb::ExpressionType::COMPARE_NOT_IN;
  return usable && (!tests_list || children <= kMaxEvaluatedList + 1);
}

}  // namespace

void PushedFilters::take(duckdb::ClientContext& context, const FieldOfColumn& field_of,
                         duckdb::vector<duckdb::unique_ptr<Expression>>& offered) {
  // With skipping off DuckDB judges every row, so that the setting checks the translation as well.
  const bool trusts_translation = is_switched_on(context, kSkippingSetting);
  duckdb::vector<duckdb::unique_ptr<Expression>> left;
  for (auto& filter : offered) {
    const bool movable = !filter->IsVolatile() && !filter->HasParameter() && !filter->HasSubquery();
    Predicate predicate =
        movable ? translate_filter(context, *filter, field_of) : Predicate::opaque(filter->ToString());
    if (trusts_translation && predicate.is_exact()) {
      exact = Predicate::all_of({std::move(exact), std::move(predicate)});
      continue;
    }
    auto expression = filter->Copy();
    std::vector<int> field_ids;
    if (trusts_translation && movable && refer_to_fields(expression, field_of, field_ids) &&
        !field_ids.empty()) {
      residual.push_back({std::shared_ptr<const Expression>(expression.release()), std::move(field_ids),
                          std::move(predicate)});
      continue;
    }
    add_skip_only(std::move(predicate));
    left.push_back(std::move(filter));
  }
  offered = std::move(left);
}

void PushedFilters::add_skip_only(Predicate predicate) {
  if (std::ranges::find(skip_only, predicate) == skip_only.end()) skip_only.push_back(std::move(predicate));
}

Predicate PushedFilters::predicate() const {
  if (skip_only.empty() && residual.empty()) return exact;
  std::vector<Predicate> parts = skip_only;
  parts.push_back(exact);
  for (const ResidualFilter& filter : residual) parts.push_back(filter.predicate);
  return Predicate::all_of(std::move(parts));
}

std::vector<scan::Conjunct> PushedFilters::conjuncts(const Predicate& applied) const {
  std::vector<scan::Conjunct> all;
  all.reserve(residual.size());
  for (const ResidualFilter& filter : residual) all.push_back({filter.predicate, Use::kSkipOnly});
  std::vector<scan::Conjunct> passed;
  scan::add_conjuncts(applied, Use::kSkipOnly, passed);
  scan::add_conjuncts(exact, Use::kRequired, all);
  for (scan::Conjunct& conjunct : std::span(all).subspan(residual.size())) {
    if (std::ranges::count(passed, conjunct.predicate, &scan::Conjunct::predicate) > 0)
      conjunct.use = Use::kSkipOnly;
  }
  for (const Predicate& predicate : skip_only) all.push_back({predicate, Use::kSkipOnly});
  return all;
}

}  // namespace skipstone::sql
