// An SQLite file, read-only and on one connection. A column may hold values of any type, so each is checked.
#include <sqlite3.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/cancelled.h"
#include "ingest/fetch/connection.h"
#include "ingest/fetch/row_sink.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

constexpr int kBusyMilliseconds = 30'000;
constexpr int kStepsBetweenChecks = 100'000;
constexpr int kSampledRows = 10'000;

std::string_view bytes_at(sqlite3_stmt* row, int column) {
  const void* data = sqlite3_column_type(row, column) == SQLITE_BLOB ? sqlite3_column_blob(row, column)
                                                                     : sqlite3_column_text(row, column);
  return {static_cast<const char*>(data), static_cast<size_t>(sqlite3_column_bytes(row, column))};
}

// Returns about its size.
size_t add_value(sqlite3_stmt* row, int index, ColumnSink& column) {
  const int storage = sqlite3_column_type(row, index);
  if (storage == SQLITE_NULL) {
    column.add_null();
  } else if (storage == SQLITE_INTEGER && column.type().id == TypeId::kLong) {
    column.add_integer(sqlite3_column_int64(row, index));
  } else if (storage == SQLITE_FLOAT && column.type().id == TypeId::kDouble) {
    column.add_real(sqlite3_column_double(row, index));
  } else if (storage == SQLITE_FLOAT) {
    column.add_converted(Value::real(sqlite3_column_double(row, index)), TypeId::kDouble);
  } else {
    const std::string_view bytes = bytes_at(row, index);
    column.add_text(bytes);
    return bytes.size();
  }
  return sizeof(int64_t);
}

class SqliteFile final : public SourceConnection {
 public:
  SqliteFile(const std::string& path, const Progress& progress)
      : path_(std::filesystem::weakly_canonical(std::filesystem::absolute(path))), progress_(progress) {
    sqlite3* opened = nullptr;
    const int status =
        sqlite3_open_v2(path_.c_str(), &opened, SQLITE_OPEN_READONLY | SQLITE_OPEN_NOMUTEX, nullptr);
    connection_.reset(opened);
    if (status != SQLITE_OK) fail_with_last_error();
    sqlite3_busy_timeout(opened, kBusyMilliseconds);
    // Otherwise a misspelt "column" in the user's filter is a string.
    sqlite3_db_config(opened, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
    sqlite3_progress_handler(
        opened, kStepsBetweenChecks,
        [](void* self) { return is_cancelled(static_cast<SqliteFile*>(self)->progress_) ? 1 : 0; }, this);
    first_row("BEGIN");
  }

  std::string address() const override { return "sqlite:" + path_; }
  std::unique_ptr<SourceConnection> open_another() override { return nullptr; }

  // SQLite keeps no trace of when a row was written, but the file is at hand, so all its rows are compared.
  std::optional<Changes> changes_since(const CommitHorizon& /*earlier*/) override { return Changes(); }

  DatabaseTable open_table(const std::vector<std::string>& name, const std::string& filter) override {
    DatabaseTable table;
    for (const std::string& part : name)
      table.quoted += (table.quoted.empty() ? "" : ".") + quote_identifier(part);
    first_row(locking_query(table, filter));
    std::map<int, std::string> key;
    for_each_row(
        fmt::format(R"(SELECT name, type, "notnull", pk FROM pragma_table_xinfo({}) WHERE hidden <> 1)",
                    quote_text(name.back())),
        [&](sqlite3_stmt* row) {
          DatabaseColumn column{.name = std::string(bytes_at(row, 0)),
                                .declared_type = std::string(bytes_at(row, 1)),
                                .nullable = sqlite3_column_int(row, 2) == 0,
                                .is_typed = false};
          column.text_sql = column.value_sql = column.quoted = quote_identifier(column.name);
          if (const int place = sqlite3_column_int(row, 3); place > 0) key[place] = column.name;
          table.columns.push_back(std::move(column));
        });
    for (const auto& [place, column] : key) table.primary_key.push_back(column);
    for (DatabaseColumn& column : table.columns) choose_type(column, table.quoted);
    return table;
  }

  std::vector<std::optional<Datum>> first_row(const std::string& query) override {
    std::vector<std::optional<Datum>> first;
    for_each_row(query, [&](sqlite3_stmt* row) {
      for (auto i = static_cast<int>(first.size()); i < sqlite3_column_count(row); ++i)
        first.push_back(datum_at(row, i));
    });
    return first;
  }

  void read(const std::string& query, RowSink& sink) override {
    std::vector<ColumnSink>& columns = sink.columns();
    for_each_row(query, [&](sqlite3_stmt* row) {
      size_t bytes = 0;
      for (size_t i = 0; i < columns.size(); ++i) bytes += add_value(row, static_cast<int>(i), columns[i]);
      sink.end_row(bytes);
    });
  }

  // SQLite's dates keep milliseconds, so one more is allowed for rounding.
  std::string since(const DatabaseColumn& column, const std::string& literal,
                    std::chrono::microseconds span) const override {
    return fmt::format("unixepoch({}, 'subsec') >= unixepoch({}, 'subsec') - {}e-3", column.quoted, literal,
                       span.count() / 1000 + 1);
  }

 private:
  static std::optional<Datum> datum_at(sqlite3_stmt* row, int column) {
    switch (sqlite3_column_type(row, column)) {
      case SQLITE_NULL:
        return std::nullopt;
      case SQLITE_INTEGER:
        return Datum{Datum::Kind::kNumber, fmt::to_string(sqlite3_column_int64(row, column))};
      case SQLITE_FLOAT:
        return Datum{Datum::Kind::kNumber, fmt::format("{:.17g}", sqlite3_column_double(row, column))};
      case SQLITE_BLOB:
        return Datum::of_bytes(bytes_at(row, column));
      default:
        return Datum{Datum::Kind::kText, std::string(bytes_at(row, column))};
    }
  }

  // By the words that give a column its affinity, and by those that programs use for other types.
  void choose_type(DatabaseColumn& column, const std::string& table) {
    static const std::vector<std::pair<std::string_view, TypeId>> kWords = {
        {"int", TypeId::kLong},           {"char", TypeId::kString},         {"clob", TypeId::kString},
        {"text", TypeId::kString},        {"blob", TypeId::kBinary},         {"real", TypeId::kDouble},
        {"floa", TypeId::kDouble},        {"doub", TypeId::kDouble},         {"bool", TypeId::kBoolean},
        {"datetime", TypeId::kTimestamp}, {"timestamp", TypeId::kTimestamp}, {"date", TypeId::kDate},
        {"time", TypeId::kTime}};
    const std::string declared = to_lower(column.declared_type);
    const size_t bracket = declared.find('(');
    if ((declared.starts_with("decimal") || declared.starts_with("numeric")) &&
        bracket != std::string::npos) {
      const size_t comma = declared.find(',');
      const auto number_after = [&](size_t mark) {
        return static_cast<int>(std::strtol(&declared[mark + 1], nullptr, 10));
      };
      return set_decimal_type(column, std::max(1, number_after(bracket)),
                              comma == std::string::npos ? 0 : number_after(comma));
    }
    const auto word = std::ranges::find_if(
        kWords, [&](const auto& entry) { return declared.find(entry.first) != std::string::npos; });
    const bool is_temporal =
        word != kWords.end() && word->second >= TypeId::kDate && word->second <= TypeId::kTimestamp;
    if (word != kWords.end()) column.type = {.id = word->second};
    if (word != kWords.end() && !is_temporal) return;

    const auto sample =
        first_row(fmt::format("SELECT coalesce(group_concat(DISTINCT typeof(v)), ''), max(v) FROM (SELECT "
                              "{0} AS v FROM {1} WHERE {0} IS NOT NULL LIMIT {2})",
                              column.quoted, table, kSampledRows));
    const std::string& stored = sample[0]->text;
    const auto holds = [&](std::string_view storage) { return stored.find(storage) != std::string::npos; };
    if (is_temporal && (stored.empty() || holds("text"))) {
      const std::optional<Moment> moment =
          sample[1] ? parse_moment(sample[1]->text, DateOrder::kUnknown) : std::nullopt;
      if (moment && moment->offset_seconds) column.type.id = TypeId::kTimestampTz;
      return;
    }
    const bool is_numeric = declared.starts_with("decimal") || declared.starts_with("num");
    column.type.id = holds("blob")                 ? TypeId::kBinary
                     : holds("text")               ? TypeId::kString
                     : holds("real") || is_numeric ? TypeId::kDouble
                     : holds("integer")            ? TypeId::kLong
                                                   : TypeId::kString;
    if (column.declared_type.empty()) column.declared_type = "untyped";
    column.caveat = "takes its type from its first values";
  }

  std::string quote_text(const std::string& text) override {
    const std::unique_ptr<char, decltype(&sqlite3_free)> quoted(sqlite3_mprintf("%Q", text.c_str()),
                                                                sqlite3_free);
    return quoted.get();
  }

  [[noreturn]] void fail_with_last_error() const {
    progress_.throw_if_cancelled();
    fail(ErrorKind::kIo, "SQLite: {}: {}", path_, sqlite3_errmsg(connection_.get()));
  }

  template <typename Visit>
  void for_each_row(const std::string& query, Visit visit) {
    sqlite3_stmt* prepared = nullptr;
    if (sqlite3_prepare_v2(connection_.get(), query.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
      fail_with_last_error();
    const std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement(prepared, sqlite3_finalize);
    int status = SQLITE_ROW;
    while ((status = sqlite3_step(prepared)) == SQLITE_ROW) visit(prepared);
    if (status != SQLITE_DONE) fail_with_last_error();
  }

  std::string path_;
  const Progress& progress_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close)> connection_{nullptr, sqlite3_close};
};

}  // namespace

std::unique_ptr<SourceConnection> connect_sqlite(const std::string& path, const Progress& progress) {
  return std::make_unique<SqliteFile>(path, progress);
}

}  // namespace skipstone::ingest
