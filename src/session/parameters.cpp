#include "session/parameters.h"

#include <duckdb/function/table/arrow.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/tableref/table_function_ref.hpp>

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

class StreamOnce : public duckdb::ArrowScanFactory {
 public:
  explicit StreamOnce(ArrowArrayStream& stream) : stream_(stream) {}

  void GetSchema(ArrowSchema& schema) override {
    require_unread();
    if (stream_.get_schema(&stream_, &schema) == 0) return;
    const char* cause = stream_.get_last_error(&stream_);
    fail(ErrorKind::kInvalidInput, "Cannot get the columns of the rows: {}",
         cause != nullptr ? cause : "no cause is given");
  }

  duckdb::unique_ptr<duckdb::ArrowArrayStreamWrapper> ProduceStream(
      duckdb::ArrowStreamParameters& /*wanted*/) override {
    require_unread();
    auto taken = duckdb::make_uniq<duckdb::ArrowArrayStreamWrapper>();
    taken->arrow_array_stream = stream_;
    stream_.release = nullptr;
    return taken;
  }

 private:
  void require_unread() const {
    if (stream_.release == nullptr)
      fail(ErrorKind::kInvalidInput, "The stream of rows has already been read");
  }

  ArrowArrayStream& stream_;
};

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

void read_from_stream(duckdb::SQLStatement& statement, ArrowArrayStream& stream) {
  const auto& query =
      statement.type == duckdb::StatementType::INSERT_STATEMENT
          ? statement.Cast<duckdb::InsertStatement>().node->select_statement
          : statement.Cast<duckdb::CreateStatement>().info->Cast<duckdb::CreateTableInfo>().query;
  query->node->Cast<duckdb::SelectNode>().from_table->Cast<duckdb::TableFunctionRef>().bind_info =
      duckdb::make_shared_ptr<StreamOnce>(stream);
}

}  // namespace skipstone::session
