// Table functions and procedures whose columns are known when they are bound, and whose few rows are made
// all at once. The work is done when the statement runs: never for EXPLAIN or PREPARE, and once for each run.
#pragma once

#include <duckdb/common/types/value.hpp>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace duckdb {
class ClientContext;
class DataChunk;
class ExtensionLoader;
}  // namespace duckdb

namespace skipstone::sql {

using Row = std::vector<duckdb::Value>;  // each value is cast to its column's type
using NamedTypes = std::vector<std::pair<std::string, duckdb::LogicalType>>;

// What one of our statements gives. One without columns gives nothing.
struct Answer {
  NamedTypes columns;
  std::vector<Row> rows;
};

// Appends as many of the rows as an empty chunk holds, and says how many.
size_t fill_chunk(std::span<const Row> rows, duckdb::DataChunk& chunk);

// Each has been cast to its declared type.
struct Arguments {
  std::vector<duckdb::Value> positional;       // none is NULL
  std::map<std::string, duckdb::Value> named;  // by lower-case name; those given as NULL are left out

  std::string text(size_t position) const { return positional.at(position).ToString(); }
  std::optional<duckdb::Value> find(const std::string& name) const;

  template <typename T>
  T get(const std::string& name, T otherwise) const {
    const auto value = find(name);
    return value ? value->GetValue<T>() : std::move(otherwise);
  }
};

struct RowFunction {
  std::string name;
  std::vector<duckdb::LogicalType> arguments;
  size_t optional_arguments = 0;  // how many of the last may be left out
  NamedTypes named_arguments;
  NamedTypes columns;
  // In place of `columns`, where they depend on the arguments.
  std::function<NamedTypes(duckdb::ClientContext&, const Arguments&)> bind_columns;
  // May throw skipstone::Error. No one else uses the statement's thread meanwhile.
  std::function<std::vector<Row>(duckdb::ClientContext&, const Arguments&)> run;
};

void register_row_function(duckdb::ExtensionLoader& loader, RowFunction function);

}  // namespace skipstone::sql
