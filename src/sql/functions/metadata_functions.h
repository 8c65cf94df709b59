// table_files, table_snapshots, table_properties and column_stats, which show a table's metadata as rows; and
// iceberg_scan, which reads a table that is in no catalog.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

#include "iceberg/manifests/data_file.h"
#include "iceberg/metadata/table_metadata.h"

namespace skipstone::sql {

void register_metadata_functions(duckdb::ExtensionLoader& loader);

// "region=eu/ts_day=2024-03-01", unescaped. NULL for a file that is in no partition.
duckdb::Value partition_text(const iceberg::TableMetadata& table, const iceberg::DataFile& file);

}  // namespace skipstone::sql
