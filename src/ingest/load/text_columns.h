// Columns that DuckDB reads as text, and that a CellRule then gives their type.
#pragma once

#include <string>
#include <vector>

#include "ingest/load/reader.h"
#include "ingest/text/column_profile.h"

namespace duckdb {
class ExtensionLoader;
}

namespace skipstone::sql {

// With DuckDB's options decimal_separator, thousands, dateformat and timestampformat.
ingest::Conventions conventions_of(const ReadJob& job);

// The type that the table or the user demands of a column. Null when it is free.
const iceberg::Type* wanted_type(const ReadJob& job, const std::string& column);

// The profile's rule for the type, made as lenient as the table and the user's options call for.
ingest::CellRule make_rule(const ReadJob& job, const ingest::ColumnProfile& profile,
                           const iceberg::Type& type, const ingest::Conventions& conventions);

// Applies the rule to the expression `text`. The query fails at a cell that does not fit.
SourceColumn read_by_rule(const ReadJob& job, std::string name, const std::string& text,
                          const ingest::CellRule& rule);
// Drops the rules of earlier calls, whose queries can then no longer run.
void forget_rules(duckdb::ClientContext& context);

// Fails, naming the place and the ways out, unless the column can take the cell. Empty text is NULL.
void check_cell(const ReadJob& job, const std::string& column, const ingest::CellRule& rule,
                std::string_view cell, const ingest::Place& place);

void note_columns_without_values(std::vector<std::string> names, std::vector<std::string>& notes);

void register_cell_reader(duckdb::ExtensionLoader& loader);

}  // namespace skipstone::sql
