// add_files, fetch_table and layout_advice. Whoever opens a database registers them, since the layers that
// run SQL lie below this one.
#pragma once

namespace duckdb {
class DatabaseInstance;
}

namespace skipstone::ingest {

void register_procedures(duckdb::DatabaseInstance& engine);

}  // namespace skipstone::ingest
