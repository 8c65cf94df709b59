// table_clustering('t'): for each column, how deeply the ranges of files and of row groups overlap.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_table_clustering(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
