#include "sql/functions/row_function.h"

#include <duckdb.hpp>
#include <duckdb/main/extension/extension_loader.hpp>

#include "sql/client.h"
#include "sql/convert/errors.h"

namespace skipstone::sql {
namespace {

struct Definition : duckdb::TableFunctionInfo {
  explicit Definition(RowFunction definition) : function(std::move(definition)) {}
  RowFunction function;
};

struct Call : duckdb::TableFunctionData {
  const RowFunction* function = nullptr;
  Arguments arguments;

  duckdb::unique_ptr<duckdb::FunctionData> Copy() const override { return duckdb::make_uniq<Call>(*this); }
  bool SupportStatementCache() const override { return false; }
};

struct Output : duckdb::GlobalTableFunctionState {
  std::optional<std::vector<Row>> rows;
  size_t next = 0;
};

// DuckDB would make only implicit casts, and so refuse a BIGINT for an INTEGER, or {'a': 'b'} for a map.
duckdb::Value cast_argument(duckdb::ClientContext& context, const std::string& name,
                            const duckdb::Value& value, const duckdb::LogicalType& type) {
  if (type.id() == duckdb::LogicalTypeId::ANY) return value;
  std::string problem;
  auto cast = value.TryCastAs(context, type, &problem);
  if (!cast)
    fail(ErrorKind::kInvalidInput, "{} takes a value of type {}, not {}", name, type.ToString(),
         value.ToSQLString());
  return *std::move(cast);
}

duckdb::unique_ptr<duckdb::FunctionData> bind(duckdb::ClientContext& context,
                                              duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<duckdb::LogicalType>& types,
                                              duckdb::vector<duckdb::Identifier>& names) {
  return guarded([&] {
    auto call = duckdb::make_uniq<Call>();
    const RowFunction& function = input.info->Cast<Definition>().function;
    call->function = &function;
    for (const duckdb::Value& value : input.inputs) {
      if (value.IsNull()) fail(ErrorKind::kInvalidInput, "An argument of {} is NULL", function.name);
      call->arguments.positional.push_back(value);
    }
    for (const auto& [name, type] : function.named_arguments) {
      const duckdb::Value& value = input.named_parameters.at(duckdb::Identifier(name));
      if (!value.IsNull()) call->arguments.named.emplace(name, cast_argument(context, name, value, type));
    }
    for (const auto& [name, type] :
         function.bind_columns ? function.bind_columns(context, call->arguments) : function.columns) {
      names.emplace_back(name);
      types.push_back(type);
    }
    return call;
  });
}

duckdb::unique_ptr<duckdb::GlobalTableFunctionState> start(duckdb::ClientContext& /*context*/,
                                                           duckdb::TableFunctionInitInput& /*input*/) {
  return duckdb::make_uniq<Output>();
}

void produce(duckdb::ClientContext& context, duckdb::TableFunctionInput& input, duckdb::DataChunk& chunk) {
  const auto& call = input.bind_data->Cast<Call>();
  auto& output = input.global_state->Cast<Output>();
  if (!output.rows) {
    const warehouse::Committer& committer = *Client::of(context).committer;
    const int64_t commits = committer.commits();
    output.rows = guarded([&] { return call.function->run(context, call.arguments); });
    // The work is committed, so it is too late to stop it.
    if (committer.commits() != commits) context.SuppressInterrupts();
  }
  output.next += fill_chunk(std::span(*output.rows).subspan(output.next), chunk);
}

}  // namespace

size_t fill_chunk(std::span<const Row> rows, duckdb::DataChunk& chunk) {
  const size_t count = std::min<size_t>(rows.size(), STANDARD_VECTOR_SIZE);
  for (const Row& row : rows.first(count)) {
    for (size_t column = 0; column < chunk.ColumnCount(); ++column) chunk.data[column].Append(row.at(column));
  }
  chunk.CheckCardinality(count);
  return count;
}

std::optional<duckdb::Value> Arguments::find(const std::string& name) const {
  const auto found = named.find(name);
  if (found == named.end()) return std::nullopt;
  return found->second;
}

void register_row_function(duckdb::ExtensionLoader& loader, RowFunction function) {
  const auto definition = duckdb::make_shared_ptr<Definition>(std::move(function));
  const RowFunction& defined = definition->function;
  duckdb::TableFunctionSet overloads{duckdb::Identifier(defined.name)};
  for (size_t left_out = 0; left_out <= defined.optional_arguments; ++left_out) {
    const duckdb::vector<duckdb::LogicalType> arguments(
        defined.arguments.begin(), defined.arguments.end() - static_cast<ptrdiff_t>(left_out));
    duckdb::TableFunction overload(arguments, produce, bind, start);
    for (const auto& [name, type] : defined.named_arguments)
      overload.GetSignature().AddKeywordOnly(duckdb::Identifier(name), duckdb::LogicalType::ANY,
                                             duckdb::Value());
    overload.function_info = definition;
    overloads.AddFunction(std::move(overload));
  }
  loader.RegisterFunction(std::move(overloads));
}

}  // namespace skipstone::sql
