// The warehouse's catalog together with the plans that change rows, which is what DuckDB attaches.
#pragma once

#include <duckdb/main/config.hpp>

#include "warehouse/warehouse.h"

namespace skipstone::sql {

// Makes the warehouse the database that DuckDB opens with, under the name kDatabaseName.
void use_warehouse(duckdb::DBConfig& config, std::shared_ptr<warehouse::Warehouse> warehouse);

}  // namespace skipstone::sql
