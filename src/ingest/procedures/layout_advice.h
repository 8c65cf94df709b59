// layout_advice('target', workload => 'file'): the advice on a table, a metadata file or a Parquet folder.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_layout_advice(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
