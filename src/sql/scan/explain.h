// skipstone_explain_skipping('SELECT ...'), which is what EXPLAIN SKIPPING runs. It plans the statement and
// consults statistics, but reads no data page.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_explain_skipping(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
