// Statistics as SQL shows them: ANALYZE, table_stats and estimate_rows, and their upkeep after other
// statements.
#pragma once

#include "sql/functions/row_function.h"
#include "stats/freshness.h"

namespace skipstone::sql {

NamedTypes analyze_columns();
Row analyze_table(duckdb::ClientContext& context, std::string_view sql_name);

// Works on the table's latest version, and returns that. A failure is only a notice, unless it is urgent and
// the user interrupted it: what was written stays committed.
table::TablePtr refresh_statistics(duckdb::ClientContext& context, const table::TablePtr& table,
                                   stats::Urgency urgency = stats::Urgency::kWhenItPays);

void register_statistics(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
