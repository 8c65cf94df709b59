// Which tables a statement reads and under what conditions, judged from its syntax alone.
//
// Nothing is bound, so a statement from another engine yields its filters even where it calls functions, or
// joins tables, that are unknown here. Columns are followed through joins, subqueries and WITH clauses.
#pragma once

#include <duckdb/parser/sql_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "table/table.h"

namespace skipstone::sql {

struct QueryScans {
  struct Scan {
    table::TablePtr table;
    std::vector<std::string> conditions;  // SQL on the table's own columns; a row that is used passes all
  };
  struct Column {
    size_t scan = 0;
    std::string name;
  };
  // Of the first column's scan, only rows with a value that the second column has are used.
  using Link = std::pair<Column, Column>;

  std::vector<Scan> scans;
  std::vector<Link> links;
  std::vector<std::string> unknown_tables;
};

// Null for a table that is not known.
using TableFinder = std::function<table::TablePtr(const duckdb::BaseTableRef&)>;

QueryScans find_scans(duckdb::SQLStatement& statement, const TableFinder& find_table);

}  // namespace skipstone::sql
