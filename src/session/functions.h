// Adds our functions, settings and optimizer passes to a new database.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::session {

void register_functions(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::session
