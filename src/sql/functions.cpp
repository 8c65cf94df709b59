#include "sql/functions.h"

#include "sql/metadata_functions.h"

namespace skipstone::sql {

void register_functions(duckdb::ExtensionLoader& loader) { register_metadata_functions(loader); }

}  // namespace skipstone::sql
