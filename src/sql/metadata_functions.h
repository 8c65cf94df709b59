// table_files, table_snapshots and column_stats, which show a table's metadata as rows; and iceberg_scan,
// which reads a table that is in no catalog.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_metadata_functions(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
