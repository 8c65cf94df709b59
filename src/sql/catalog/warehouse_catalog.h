// The warehouse as a DuckDB database: its namespaces are schemas, and its Iceberg tables are tables.
#pragma once

#include <duckdb/main/config.hpp>

#include "sql/catalog/environment.h"

namespace skipstone::sql {

// Makes the warehouse the database that DuckDB opens with, under the name kDatabaseName.
void use_warehouse(duckdb::DBConfig& config, duckdb::shared_ptr<Environment> environment);

}  // namespace skipstone::sql
