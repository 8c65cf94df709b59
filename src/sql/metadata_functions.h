// table_files, table_snapshots and column_stats: what a table's metadata says, as rows.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_metadata_functions(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
