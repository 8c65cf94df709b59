// Statistics as SQL shows them: ANALYZE, table_stats and estimate_rows.
#pragma once

#include "sql/functions/row_function.h"
#include "stats/freshness.h"

namespace skipstone::sql {

Answer analyze_table(duckdb::ClientContext& context, std::string_view sql_name);

// See warehouse::Committer, which does this by itself after a commit.
table::TablePtr refresh_statistics(duckdb::ClientContext& context, const table::TablePtr& table,
                                   stats::Urgency urgency = stats::Urgency::kWhenItPays);

void register_statistics(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
