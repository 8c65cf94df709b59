// CALL check_table('t'): one row for each of the table's current files that is missing, changed or damaged.
#pragma once

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

void register_check_table(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
