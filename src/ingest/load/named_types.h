// Column types that a user names as text.
#pragma once

#include <map>
#include <string>

#include "ingest/columns.h"

namespace duckdb {
class ClientContext;
}

namespace skipstone::sql {

// From SQL types by column name. Needs a transaction.
ingest::TypeOverrides parse_types(duckdb::ClientContext& context,
                                  const std::map<std::string, std::string>& types);

}  // namespace skipstone::sql
