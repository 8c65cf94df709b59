// Some of a source table's rows, as conditions in the source's SQL, and their split into pages.
// The connection and the table outlive it.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "ingest/fetch/connection.h"
#include "ingest/fetch/row_sink.h"
#include "ingest/fetch/watermark.h"

namespace skipstone::ingest {

using ColumnList = std::vector<const DatabaseColumn*>;

ColumnList columns_named(const DatabaseTable& table, const std::vector<std::string>& names);

struct Pages {
  int64_t rows = 0;
  std::vector<std::string> queries;  // each row is in exactly one
};

// Which rows behind the watermark a run reads again.
struct Overlap {
  bool has_keys = false;  // without them no row may be read twice
  // Where the source tells, the condition of Changes. Otherwise it is the rows at the watermark's value, and
  // for `lookback` before it.
  std::optional<std::string> changed;
  std::string lookback;
};

class Selection {
 public:
  Selection(SourceConnection& connection, const DatabaseTable& table)
      : connection_(&connection), table_(&table) {}

  Selection where(std::string condition) const;  // an empty one passes every row
  int64_t count() const;

  // Pages are ranges of `key`, of about `page_rows` rows. With no key there is one.
  Pages paginate(const std::vector<FetchedColumn>& columns, const ColumnList& key, int64_t page_rows) const;

  // The rows that a run takes, which moves `watermark` to the last of them. `is_first` if none came before.
  Selection window(Watermark& watermark, bool is_first, const Overlap& overlap,
                   std::vector<std::string>& notes) const;

  // Fails if two rows agree in these columns.
  void check_unique(const ColumnList& key) const;

 private:
  std::string query(std::string_view selected) const;
  // The values of `key` in the row at `offset`, in this order. None if there are too few rows.
  Tuple row_at(const ColumnList& key, std::string_view direction, int64_t offset) const;
  std::vector<Tuple> cuts(const ColumnList& key, int64_t rows, int64_t page_rows) const;
  // The conditions that the first columns, as a tuple, are above the values, or are not. With no values the
  // first passes every row.
  std::string after(const ColumnList& key, const Tuple& values) const;
  std::string up_to(const ColumnList& key, const Tuple& values) const;
  std::string compare(const ColumnList& key, const Tuple& values, char sign, std::string_view last) const;
  std::string looking_back(const DatabaseColumn& column, const Datum& from,
                           const std::string& lookback) const;

  SourceConnection* connection_;
  const DatabaseTable* table_;
  std::vector<std::string> conditions_;
};

// A value that the user typed for a column.
Datum datum_for(const DatabaseColumn& column, const std::string& text);

}  // namespace skipstone::ingest
