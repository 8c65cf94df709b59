// Runs a bound scan with the driver of scan/driver.h, and shows its batches to DuckDB as vectors.
#pragma once

#include <duckdb/function/table_function.hpp>

namespace skipstone::sql {

void add_execution_callbacks(duckdb::TableFunction& function);

}  // namespace skipstone::sql
