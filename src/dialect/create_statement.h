// The text of SHOW CREATE TABLE: a statement that makes an empty table like the given one.
#pragma once

#include <string>

#include "table/table.h"

namespace skipstone::dialect {

// What only the SQL engine knows how to write.
struct SqlSpelling {
  std::string (*name)(const std::string&);  // quoted where it has to be
  std::string (*type)(const iceberg::Type&);
  std::string (*literal)(const Value&, const iceberg::Type&);
};

std::string create_statement(const table::Table& table, const SqlSpelling& spelling);

}  // namespace skipstone::dialect
