#include "sql/scan/join_filters.h"

#include <duckdb/planner/expression/bound_conjunction_expression.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/filter/table_filter_functions.hpp>
#include <numeric>

#include "sql/scan/expressions.h"
#include "sql/scan/translate.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using prune::Predicate;

template <typename Key>
std::pair<int64_t, int64_t> first_and_last(const duckdb::PrefixRangeFilter& bitmap) {
  const auto has_key = [&](Key low, Key high) {
    return bitmap.LookupRange(duckdb::Value::CreateValue(low), duckdb::Value::CreateValue(high)) !=
           duckdb::FilterPropagateResult::FILTER_ALWAYS_FALSE;
  };
  Key first = std::numeric_limits<Key>::min();
  Key last = std::numeric_limits<Key>::max();
  for (Key end = last; first < end;) {
    const Key middle = std::midpoint(first, end);
    has_key(first, middle) ? end = middle : first = static_cast<Key>(middle + 1);
  }
  for (Key begin = first; begin < last;) {
    const Key middle = std::midpoint(last, begin);
    has_key(middle, last) ? begin = middle : last = static_cast<Key>(middle - 1);
  }
  return {first, last};
}

// A join that hands over a bitmap withholds its keys' range, and the bitmap tells it only by search.
Predicate range_of(const duckdb::PrefixRangeFilter& bitmap, const Expression& key,
                   const iceberg::Field& column) {
  const Expression* narrow = cast_operand(key);
  if ((narrow != nullptr ? *narrow : key).GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF)
    return Predicate::always();
  std::pair<int64_t, int64_t> range;
  switch (key.GetReturnType().InternalType()) {
    case duckdb::PhysicalType::INT16:
      range = first_and_last<int16_t>(bitmap);
      break;
    case duckdb::PhysicalType::INT32:
      range = first_and_last<int32_t>(bitmap);
      break;
    case duckdb::PhysicalType::INT64:
      range = first_and_last<int64_t>(bitmap);
      break;
    default:
      return Predicate::always();
  }
  if (column.type.id == iceberg::TypeId::kInt) {  // the keys may be longs
    range = {std::max<int64_t>(range.first, INT32_MIN), std::min<int64_t>(range.second, INT32_MAX)};
    if (range.first > range.second) return Predicate::never();
  }
  const auto value = [&](int64_t number) {
    return column.type.id == iceberg::TypeId::kDecimal ? Value::decimal(number) : Value::integer(number);
  };
  return Predicate::column(column.id, prune::ValueSet::between(value(range.first), value(range.second)));
}

// The scan pauses a test that removes few rows, so DuckDB need not do so as well.
template <typename BindData>
std::shared_ptr<const Expression> never_pausing(const Expression& probe) {
  auto copy = probe.Copy();
  copy->Cast<duckdb::BoundFunctionExpression>().BindInfoMutable()->Cast<BindData>().n_vectors_to_check = 0;
  return std::shared_ptr<const Expression>(copy.release());
}

void add_parts(duckdb::ClientContext& context, const Expression& filter, const iceberg::Field& column,
               JoinFilters& found) {
  const duckdb::BoundFunctionExpression* call = as_call(filter);
  if (const auto wrapped = duckdb::ExpressionFilter::GetOptionalFilterChild(filter)) {
    add_parts(context, *wrapped, column, found);
  } else if (filter.GetExpressionType() == duckdb::ExpressionType::CONJUNCTION_AND) {
    for (const auto& part : filter.Cast<duckdb::BoundConjunctionExpression>().GetChildren())
      add_parts(context, *part, column, found);
  } else if (call != nullptr && name_of(*call) == duckdb::BloomFilterScalarFun::NAME) {
    found.key_sets.push_back({never_pausing<duckdb::BloomFilterFunctionData>(filter), {column.id}});
  } else if (call != nullptr && name_of(*call) == duckdb::PrefixRangeScalarFun::NAME) {
    const auto& bitmap = *call->BindInfo()->Cast<duckdb::PrefixRangeFunctionData>().filter;
    found.predicates.push_back(range_of(bitmap, *call->GetChildren()[0], column));
    found.key_sets.push_back({never_pausing<duckdb::PrefixRangeFunctionData>(filter), {column.id}});
  } else if (Predicate keys = translate_filter(context, filter, [&](const Expression&) { return &column; });
             keys.is_exact()) {
    found.predicates.push_back(std::move(keys));
  }
}

}  // namespace

void JoinFilters::add(duckdb::ClientContext& context, const duckdb::TableFilter& filter,
                      const iceberg::Field& column) {
  add_parts(context, *filter.Cast<duckdb::ExpressionFilter>().expr, column, *this);
}

}  // namespace skipstone::sql
