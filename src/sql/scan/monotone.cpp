#include "sql/scan/monotone.h"

#include <duckdb/function/function_binder.hpp>
#include <duckdb/planner/expression/bound_constant_expression.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <set>

#include "prune/ordered_keys.h"
#include "sql/convert/types.h"
#include "sql/scan/expressions.h"

namespace skipstone::sql {
namespace {

using duckdb::Expression;
using duckdb::ExpressionClass;
using duckdb::LogicalTypeId;
using iceberg::TypeId;

constexpr int64_t kMicrosPerDay = 86'400'000'000;
// Offsets from UTC differ by less than two days, and adding months moves an end of month by less than four.
constexpr int64_t kSlackDays = 6;
constexpr int64_t kDaysSinceYear1000 = 354'285;
constexpr int kDomainAttempts = 8;

bool is_instant(const duckdb::LogicalType& type) {
  static const std::set<LogicalTypeId> ids{LogicalTypeId::DATE,          LogicalTypeId::TIMESTAMP,
                                           LogicalTypeId::TIMESTAMP_TZ,  LogicalTypeId::TIMESTAMP_NS,
                                           LogicalTypeId::TIMESTAMP_SEC, LogicalTypeId::TIMESTAMP_MS};
  return ids.contains(type.id());
}

bool is_ordinary(const duckdb::Value& value) {
  if (value.IsNull()) return false;
  const LogicalTypeId type = value.type().id();
  return (type != LogicalTypeId::FLOAT && type != LogicalTypeId::DOUBLE) ||
         std::isfinite(value.GetValue<double>());
}

// Walks from a term down to its column.
struct Chain {
  duckdb::ClientContext& context;
  const MonotoneTerm::FieldOf& field_of;
  const iceberg::Field* field = nullptr;
  bool is_bent = false;  // by a time zone or by the lengths of months
  int calls = 0;

  // The place of the one argument that is not constant, if the function is monotone in it.
  std::optional<size_t> varying_argument(const duckdb::BoundFunctionExpression& call) {
    static const std::set<std::string, std::less<>> by_first{
        "floor", "ceil",     "ceiling",  "round",    "trunc", "year", "decade",
        "epoch", "epoch_ms", "epoch_us", "epoch_ns", "/",     "//"};
    static const std::set<std::string, std::less<>> by_second{"date_trunc", "datetrunc", "time_bucket"};
    const std::string& name = name_of(call);
    std::optional<size_t> varying;
    for (size_t i = 0; i < call.GetChildren().size(); ++i) {
      if (call.GetChildren()[i]->GetExpressionClass() != ExpressionClass::BOUND_CONSTANT) {
        if (varying) return std::nullopt;
        varying = i;
        continue;
      }
      const duckdb::Value& constant =
          call.GetChildren()[i]->Cast<duckdb::BoundConstantExpression>().GetValue();
      if (!is_ordinary(constant) || call.GetChildren().size() > 2) return std::nullopt;
      const bool shifts = name == "+" || name == "-";
      if (shifts && constant.type().id() == LogicalTypeId::INTERVAL &&
          duckdb::IntervalValue::Get(constant).months != 0) {
        is_bent = true;
      }
    }
    const bool by_either = name == "+" || name == "-" || name == "*";
    const bool monotone =
        by_either || (varying == 0 && by_first.contains(name)) || (varying == 1 && by_second.contains(name));
    return monotone ? varying : std::nullopt;
  }

  bool replace_column(duckdb::unique_ptr<Expression>& term) {
    const duckdb::LogicalType& type = term->GetReturnType();
    if (!type.IsNumeric() && !is_instant(type)) return false;
    is_bent = is_bent || type.id() == LogicalTypeId::TIMESTAMP_TZ;
    field = field_of(*term);
    if (field != nullptr) {
      term = duckdb::make_uniq<duckdb::BoundReferenceExpression>(type, 0);
      return true;
    }
    if (as_call(*term) == nullptr) return false;
    auto& call = term->Cast<duckdb::BoundFunctionExpression>();
    if (const Expression* operand = cast_operand(call)) {
      auto& child = duckdb::BoundCastExpression::ChildMutable(call);
      if (is_instant(type) != is_instant(operand->GetReturnType()) || !replace_column(child)) return false;
      // Bound anew, for the same reason as in check_overflow().
      term = duckdb::BoundCastExpression::AddCastToType(context, std::move(child), type);
      return true;
    }
    const auto varying = varying_argument(call);
    if (!varying) return false;
    ++calls;
    return replace_column(call.GetChildrenMutable()[*varying]) && check_overflow(term);
  }

  // DuckDB takes the check off casts and arithmetic that the column's bounds make safe, but the search goes
  // beyond them.
  bool check_overflow(duckdb::unique_ptr<Expression>& term) {
    auto& call = term->Cast<duckdb::BoundFunctionExpression>();
    const std::string name = name_of(call);
    if (name != "+" && name != "-" && name != "*") return true;
    duckdb::ErrorData error;
    auto checked = duckdb::FunctionBinder(context).BindScalarFunction(
        duckdb::Identifier::DefaultSchema(), duckdb::Identifier(name), std::move(call.GetChildrenMutable()),
        error, true);
    if (!checked) return false;
    term = duckdb::BoundCastExpression::AddCastToType(context, std::move(checked), call.GetReturnType());
    return true;
  }
};

// Zero for a type that does not count time.
int64_t keys_per_day(TypeId type) {
  if (type == TypeId::kDate) return 1;
  if (type == TypeId::kTimestamp || type == TypeId::kTimestampTz) return kMicrosPerDay;
  return type == TypeId::kTimestampNs || type == TypeId::kTimestampTzNs ? 1000 * kMicrosPerDay : 0;
}

Int128 widest_key(const iceberg::Type& type) {
  constexpr int64_t kDaysToYear9999 = 2'932'000;
  Int128 widest = 1;
  switch (type.id) {
    case TypeId::kInt:
      return INT32_MAX - (1 << 24);
    case TypeId::kFloat:
      return prune::real_key(1e30);
    case TypeId::kDouble:
      return prune::real_key(1e200);
    case TypeId::kDecimal:
      for (int digit = 0; digit < std::min(type.precision, 37); ++digit) widest *= 10;
      return widest - 1;
    case TypeId::kDate:
    case TypeId::kTimestamp:
    case TypeId::kTimestampTz:
      return Int128{kDaysToYear9999} * keys_per_day(type.id);
    default:
      return INT64_MAX - (int64_t{1} << 56);
  }
}

}  // namespace

std::unique_ptr<MonotoneTerm> MonotoneTerm::make(duckdb::ClientContext& context, const Expression& term,
                                                 const FieldOf& field_of) {
  auto copy = term.Copy();
  Chain chain{context, field_of};
  if (!chain.replace_column(copy)) return nullptr;
  const int64_t slack = chain.is_bent ? kSlackDays * keys_per_day(chain.field->type.id) : 0;
  // After a rounding or a scaling, a few days' error no longer maps to a few days of the column.
  if (chain.is_bent && (slack == 0 || chain.calls > 1)) return nullptr;
  if (duckdb::Value calendar;
      chain.is_bent && context.TryGetCurrentSetting("Calendar", calendar) && calendar != "gregorian") {
    return nullptr;
  }
  auto made = std::make_unique<MonotoneTerm>(context, std::move(copy), *chain.field, slack);
  return made->find_domain() ? std::move(made) : nullptr;
}

MonotoneTerm::MonotoneTerm(duckdb::ClientContext& context, duckdb::unique_ptr<Expression> term,
                           const iceberg::Field& field, int64_t slack)
    : term_(std::move(term)), field_(field), slack_(slack), executor_(context, *term_) {
  input_.Initialize(context, {to_duckdb(field.type)}, 1);
  output_.Initialize(context, {term_->GetReturnType()});
}

Value MonotoneTerm::value_of(Int128 key) const {
  if (field_.type.id == TypeId::kDecimal) return Value::decimal(key);
  const auto word = static_cast<int64_t>(key);
  return field_.type.is_floating() ? Value::real(prune::real_of_key(word)) : Value::integer(word);
}

duckdb::Value MonotoneTerm::evaluate(Int128 key) {
  input_.data[0].Reference(to_duckdb(value_of(key), field_.type), duckdb::count_t(1));
  input_.SetChildCardinality(1);
  output_.Reset();
  executor_.Execute(input_, output_);
  return output_.GetValue(0, 0);
}

// A function that overflows unchecked, as round() of an integer does, turns back near an end.
bool MonotoneTerm::keeps_order(const duckdb::Value& first, const duckdb::Value& last) {
  duckdb::Value before = first;
  for (const Int128 key : {low_ / 2, low_ / 16, Int128{0}, high_ / 16, high_ / 2, high_}) {
    duckdb::Value next = key == high_ ? last : evaluate(key);
    if (!is_ordinary(next) || (rises_ ? next < before : next > before)) return false;
    before = std::move(next);
  }
  return true;
}

// A monotone term that works at two keys works between them.
bool MonotoneTerm::find_domain() {
  high_ = widest_key(field_.type);
  for (int attempt = 0; attempt < kDomainAttempts && high_ > 0; ++attempt) {
    low_ = -high_;
    // In a time zone, the years before the first count upwards again.
    if (slack_ > 0) low_ = std::max(low_, -Int128{kDaysSinceYear1000} * keys_per_day(field_.type.id));
    try {
      const duckdb::Value first = evaluate(low_);
      const duckdb::Value last = evaluate(high_);
      if (is_ordinary(first) && is_ordinary(last)) {
        rises_ = first <= last;
        if (keeps_order(first, last)) return true;
      }
    } catch (const duckdb::Exception& error) {
      if (duckdb::ErrorData(error).Type() == duckdb::ExceptionType::INTERNAL) throw;
    }
    const double smaller =
        field_.type.is_floating() ? std::sqrt(prune::real_of_key(static_cast<int64_t>(high_))) : 0;
    high_ = field_.type.is_floating() ? prune::real_key(smaller) : high_ >> (2 + (2 * attempt));
  }
  return false;
}

prune::ValueSet MonotoneTerm::keys_between(Int128 low, Int128 high) const {
  return low > high ? prune::ValueSet() : prune::ValueSet::between(value_of(low), value_of(high));
}

Solution MonotoneTerm::above(const duckdb::Value& constant, bool or_equal) {
  Int128 crossing = low_;  // the first key on the far side
  for (Int128 end = high_ + 1; crossing < end;) {
    const Int128 middle = crossing + ((end - crossing) / 2);
    const duckdb::Value result = evaluate(middle);
    if (!is_ordinary(result)) return {{}, prune::ValueSet::everything()};
    if ((or_equal ? result >= constant : result > constant) == rises_) {
      end = middle;
    } else {
      crossing = middle + 1;
    }
  }
  const prune::ValueSet before = keys_between(low_, crossing - 1 - slack_);
  const prune::ValueSet after = keys_between(crossing + slack_, high_);
  return rises_ ? Solution{after, before.complement()} : Solution{before, after.complement()};
}

}  // namespace skipstone::sql
