// EXPLAIN SKIPPING runs skipstone_explain_skipping('SELECT ...'), which plans the statement and consults
// statistics, but reads no data page.
#pragma once

#include <duckdb/main/extension/extension_loader.hpp>

namespace skipstone::sql {

void register_explain_skipping(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
