#include "session/parameters.h"

#include <duckdb/function/table/arrow.hpp>

#include "base/error.h"

namespace skipstone::sql {
namespace {

struct ToValue {
  duckdb::Value operator()(std::nullptr_t) const { return duckdb::Value(); }
  duckdb::Value operator()(bool value) const { return duckdb::Value::BOOLEAN(value); }
  duckdb::Value operator()(int64_t value) const { return duckdb::Value::BIGINT(value); }
  duckdb::Value operator()(double value) const { return duckdb::Value::DOUBLE(value); }
  duckdb::Value operator()(const std::string& value) const { return {value}; }
};

duckdb::Value value_of(duckdb::ClientContext& context, const Argument& argument) {
  if (argument.items) {
    duckdb::vector<duckdb::Value> items;
    duckdb::LogicalType type = duckdb::LogicalType::SQLNULL;
    for (const Argument& item : *argument.items) {
      const duckdb::LogicalType own = items.emplace_back(value_of(context, item)).type();
      if (!duckdb::LogicalType::TryGetMaxLogicalType(context, duckdb::LogicalType(type), own, type))
        fail(ErrorKind::kInvalidInput, "A list parameter cannot mix {} and {}", type.ToString(),
             own.ToString());
    }
    return duckdb::Value::LIST(type, std::move(items));
  }
  if (!argument.value) return duckdb::Value();
  const duckdb::Value text(*argument.value);
  return argument.type.empty()
             ? text
             : text.DefaultCastAs(duckdb::UnboundType::TryParseAndDefaultBind(argument.type));
}

duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> take_stream(uintptr_t address,
                                                                duckdb::ArrowStreamParameters& /*wanted*/) {
  auto& stream = *std::bit_cast<ArrowArrayStream*>(address);
  if (stream.release == nullptr) fail(ErrorKind::kInvalidInput, "The stream of rows has already been read");
  auto taken = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
  taken->arrow_array_stream = stream;
  stream.release = nullptr;
  return taken;
}

void get_schema(ArrowArrayStream* stream, ArrowSchema& schema) {
  if (stream->release == nullptr) fail(ErrorKind::kInvalidInput, "The stream of rows has already been read");
  if (stream->get_schema(stream, &schema) == 0) return;
  const char* cause = stream->get_last_error(stream);
  fail(ErrorKind::kInvalidInput, "Cannot get the columns of the rows: {}",
       cause != nullptr ? cause : "no cause is given");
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

ParameterValues values_of(duckdb::ClientContext& context, const std::vector<Argument>& arguments) {
  ParameterValues values;
  for (const Argument& argument : arguments) {
    values.emplace(argument.name.empty() ? std::to_string(values.size() + 1) : argument.name,
                   duckdb::BoundParameterData(value_of(context, argument)));
  }
  return values;
}

ParameterValues values_of(ArrowArrayStream& stream) {
  const auto pointer = [](auto* address) {
    return duckdb::BoundParameterData(duckdb::Value::POINTER(reinterpret_cast<uintptr_t>(address)));
  };
  return {{"1", pointer(&stream)}, {"2", pointer(&take_stream)}, {"3", pointer(&get_schema)}};
}

}  // namespace skipstone::sql
