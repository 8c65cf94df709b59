// The local files as DuckDB reaches them, for COPY, EXPORT, ATTACH, its logs and its spilled rows.
//
// It never overwrites or removes a file that the warehouse needs. In read-only mode it makes new files, but
// leaves alone every one that has content and that it did not make itself.
#pragma once

#include <duckdb/common/file_system.hpp>

#include "warehouse/warehouse.h"

namespace skipstone::session {

duckdb::unique_ptr<duckdb::FileSystem> guarded_files(std::shared_ptr<const warehouse::Warehouse> warehouse);

}  // namespace skipstone::session
