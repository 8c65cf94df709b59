// Table functions that stand for a query on the table that their first argument names.
#pragma once

#include <duckdb/function/table_function.hpp>

#include "sql/convert/errors.h"
#include "table/table.h"

namespace skipstone::sql {

class TableQuery {
 public:
  // Refuses NULL arguments.
  TableQuery(duckdb::ClientContext& context, const duckdb::TableFunctionBindInput& input);

  const iceberg::Schema& schema() const { return table_->schema(); }
  std::string table_sql() const;
  const duckdb::Value& argument(size_t place) const { return input_.inputs.at(place); }
  std::optional<duckdb::Value> option(const std::string& name) const;

  std::string text_of(const duckdb::Value& value) const;  // as this session casts it

  // A top-level column. Fails with the nearest names.
  const iceberg::Field& column(const duckdb::Value& name) const;
  // Reads the column, in the snapshot that the query will read. Fails past `most` distinct values.
  std::map<Value, int64_t> count_values(const iceberg::Field& column, size_t most) const;

 private:
  duckdb::ClientContext& context_;
  const duckdb::TableFunctionBindInput& input_;
  table::TablePtr table_;
};

// A constant in SQL, for any text.
std::string text_sql(const std::string& text);

duckdb::unique_ptr<duckdb::TableRef> subquery_of(duckdb::ClientContext& context, const std::string& query);

template <std::string (*write_query)(const TableQuery&)>
duckdb::TableFunction query_function(const duckdb::Identifier& name,
                                     const duckdb::vector<duckdb::LogicalType>& arguments) {
  duckdb::TableFunction function(name, arguments, nullptr, nullptr);
  function.bind_replace = [](duckdb::ClientContext& context, duckdb::TableFunctionBindInput& input) {
    return guarded([&] { return subquery_of(context, write_query(TableQuery(context, input))); });
  };
  return function;
}

}  // namespace skipstone::sql
