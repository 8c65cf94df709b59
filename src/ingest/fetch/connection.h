// A connection to a database that rows are fetched from. Used by one thread at a time.
//
// From open_table() on it is inside one read-only transaction, so its queries agree with each other. No
// message that it throws holds the URL or the password.
//
// Two rules keep a fetch safe beside TRUNCATE and ALTER TABLE:
//   1. Locks come before the snapshot. A table that is rewritten after a snapshot looks empty in it.
//   2. Only the first connection waits for a lock. A later one would queue behind an ALTER TABLE that is
//      itself waiting for the first, and the server cannot see that deadlock.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/progress.h"
#include "iceberg/types/schema.h"

namespace skipstone::ingest {

class RowSink;

// A value as the source spells it, so that it returns there unchanged.
struct Datum {
  enum class Kind { kText, kNumber, kBytes };

  Kind kind = Kind::kText;
  std::string text;  // hexadecimal for bytes

  static Datum of_bytes(std::string_view bytes);
  bool operator==(const Datum& other) const = default;
};

struct DatabaseColumn {
  std::string name;
  std::string declared_type;
  iceberg::Type type;  // one that holds its values, or nearly all of them
  bool nullable = true;
  bool is_typed = true;  // the database sees to it that each value has the declared type
  bool sorts_as_it_compares = true;
  std::string caveat;  // what the user should know about the choice of `type`

  // SQL: the column itself, its value in the form that read() takes for `type`, and its value as text.
  std::string quoted;
  std::string value_sql;
  std::string text_sql;
};

struct DatabaseTable {
  std::string quoted;
  std::vector<DatabaseColumn> columns;
  std::vector<std::string> primary_key;
  bool enforces_primary_key = true;  // not so across the tables that inherit from one in PostgreSQL

  const DatabaseColumn& column(std::string_view name) const;  // in any case; fails if there is none
};

// A point in a source's history. Every transaction with a lower number had ended by then.
struct CommitHorizon {
  std::string history;  // names the server's line of transactions, and the table
  int64_t transaction = 0;

  bool operator==(const CommitHorizon& other) const = default;
};

// How to find every row that was inserted or updated since an earlier run.
struct Changes {
  std::string condition;  // passes at least those rows; empty to pass all
  CommitHorizon horizon;  // of this run, for the next
};

class SourceConnection {
 public:
  virtual ~SourceConnection() = default;

  virtual std::string address() const = 0;  // of the database, with no user or password

  // Call it once, before those below. It locks the table and whatever the condition `filter` reads, and then
  // takes the snapshot. `name` is the table's, after that of its schema if one is given.
  virtual DatabaseTable open_table(const std::vector<std::string>& name, const std::string& filter) = 0;
  // Another connection with the table open. Null where the database is read on one, or the locks are not
  // free.
  virtual std::unique_ptr<SourceConnection> open_another() = 0;
  // Nothing where the source gives no way to know. A horizon that is empty or of no use gives all rows.
  virtual std::optional<Changes> changes_since(const CommitHorizon& earlier) = 0;

  // The first row of a query; empty when there is none.
  virtual std::vector<std::optional<Datum>> first_row(const std::string& query) = 0;
  // Streams the rows of a query that selects each of the sink's columns.
  virtual void read(const std::string& query, RowSink& sink) = 0;

  std::string literal(const Datum& datum);
  // The condition that a column of dates or timestamps is at most `span` before the literal, or later.
  virtual std::string since(const DatabaseColumn& column, const std::string& literal,
                            std::chrono::microseconds span) const = 0;

 protected:
  // A query that reads no row, but takes the locks that reading them needs.
  static std::string locking_query(const DatabaseTable& table, const std::string& filter);

  virtual std::string quote_text(const std::string& text) = 0;
};

// postgresql://, mysql:// or sqlite:, or the path of an SQLite file. `progress` outlives the connection.
std::unique_ptr<SourceConnection> connect(const std::string& url, const Progress& progress);

std::unique_ptr<SourceConnection> connect_postgres(const std::string& url, const Progress& progress);
std::unique_ptr<SourceConnection> connect_mysql(const std::string& url, const Progress& progress);
std::unique_ptr<SourceConnection> connect_sqlite(const std::string& path, const Progress& progress);

// The type for a source's decimal. One of too many digits is text, and the column gets a caveat.
void set_decimal_type(DatabaseColumn& column, int precision, int scale);

}  // namespace skipstone::ingest
