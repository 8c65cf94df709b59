// add_files and fetch_table, and the function that a load reads cells with.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_ingest_functions(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
