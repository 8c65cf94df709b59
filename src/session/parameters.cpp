#include "session/parameters.h"

#include "base/error.h"

namespace skipstone::session {
namespace {

struct ToValue {
  duckdb::Value operator()(std::nullptr_t) const { return duckdb::Value(); }
  duckdb::Value operator()(bool value) const { return duckdb::Value::BOOLEAN(value); }
  duckdb::Value operator()(int64_t value) const { return duckdb::Value::BIGINT(value); }
  duckdb::Value operator()(double value) const { return duckdb::Value::DOUBLE(value); }
  duckdb::Value operator()(const std::string& value) const { return {value}; }
};

duckdb::Value value_of(duckdb::ClientContext& context, const TypedParameter& parameter) {
  if (parameter.items) {
    duckdb::vector<duckdb::Value> items;
    duckdb::LogicalType type = duckdb::LogicalType::SQLNULL;
    for (const TypedParameter& item : *parameter.items) {
      const duckdb::LogicalType own = items.emplace_back(value_of(context, item)).type();
      if (!duckdb::LogicalType::TryGetMaxLogicalType(context, duckdb::LogicalType(type), own, type))
        fail(ErrorKind::kInvalidInput, "A list parameter cannot mix {} and {}", type.ToString(),
             own.ToString());
    }
    return duckdb::Value::LIST(type, std::move(items));
  }
  if (!parameter.text) return duckdb::Value();
  const duckdb::Value text(*parameter.text);
  return parameter.type.empty()
             ? text
             : text.DefaultCastAs(duckdb::UnboundType::TryParseAndDefaultBind(parameter.type));
}

}  // namespace

ParameterValues values_of(const std::vector<Parameter>& parameters) {
  ParameterValues values;
  for (const Parameter& parameter : parameters) {
    values.emplace(std::to_string(values.size() + 1),
                   duckdb::BoundParameterData(std::visit(ToValue(), parameter)));
  }
  return values;
}

ParameterValues values_of(duckdb::ClientContext& context, const std::vector<TypedParameter>& parameters) {
  ParameterValues values;
  for (const TypedParameter& parameter : parameters) {
    values.emplace(parameter.name.empty() ? std::to_string(values.size() + 1) : parameter.name,
                   duckdb::BoundParameterData(value_of(context, parameter)));
  }
  return values;
}

}  // namespace skipstone::session
