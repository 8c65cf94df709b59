// MySQL and MariaDB, through MariaDB's Connector/C. Values arrive as text.
#include <mariadb/mysql.h>
#include <mariadb/mysqld_error.h>
#include <poll.h>
#include <sys/socket.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/fetch/connection.h"
#include "ingest/fetch/mysql_login.h"
#include "ingest/fetch/row_sink.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

constexpr unsigned kBinaryCharset = 63;
constexpr int kPollMilliseconds = 100;

std::string backquoted(std::string_view name) {
  std::string quoted = "`";
  for (const char c : name) quoted.append(c == '`' ? 2 : 1, c);
  return quoted + "`";
}

// From the declared type, such as "decimal(9,2) unsigned".
void choose_type(DatabaseColumn& column) {
  static const std::map<std::string, TypeId> kTypes = {
      {"tinyint", TypeId::kInt},  {"smallint", TypeId::kInt},       {"mediumint", TypeId::kInt},
      {"int", TypeId::kInt},      {"year", TypeId::kInt},           {"bigint", TypeId::kLong},
      {"float", TypeId::kFloat},  {"double", TypeId::kDouble},      {"date", TypeId::kDate},
      {"time", TypeId::kTime},    {"datetime", TypeId::kTimestamp}, {"timestamp", TypeId::kTimestampTz},
      {"char", TypeId::kString},  {"varchar", TypeId::kString},     {"enum", TypeId::kString},
      {"set", TypeId::kString},   {"json", TypeId::kString},        {"inet4", TypeId::kString},
      {"inet6", TypeId::kString}, {"uuid", TypeId::kUuid}};
  const std::string& declared = column.declared_type;
  const std::string name = declared.substr(0, declared.find_first_of("( "));
  const auto number_after = [&](char mark) { return std::stoi(declared.substr(declared.find(mark) + 1)); };
  const bool is_unsigned = declared.find(" unsigned") != std::string::npos;
  const auto known = kTypes.find(name);
  column.type = {.id = known != kTypes.end()    ? known->second
                       : name.ends_with("text") ? TypeId::kString
                                                : TypeId::kBinary};
  column.value_sql = column.quoted;
  column.sorts_as_it_compares = name != "enum" && name != "set";
  if (name == "decimal") set_decimal_type(column, number_after('('), number_after(','));
  if (name == "int" && is_unsigned) column.type.id = TypeId::kLong;
  if (name == "bit") {
    column.type.id = number_after('(') == 1 ? TypeId::kBoolean : TypeId::kLong;
    column.value_sql += " + 0";
  }
  if ((name == "bigint" && is_unsigned) || declared == "bit(64)") set_decimal_type(column, 20, 0);
  // The server would print only six digits of a float.
  if (column.type.is_floating()) column.value_sql += " + 0e0";
  column.text_sql = column.value_sql;
}

class MySql final : public SourceConnection {
 public:
  MySql(MySqlLogin login, const Progress& progress)
      : login_(std::move(login)), progress_(progress), connection_(login_.connect()) {
    // The server must wait while rows that it has sent are written.
    send("SET time_zone = '+00:00', net_write_timeout = 3600, sql_select_limit = 18446744073709551615");
    send("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    // The snapshot is taken when a row is first read, and so after the locks.
    send("START TRANSACTION READ ONLY");
  }

  std::string address() const override {
    return fmt::format("mysql://{}:{}/{}", handle()->host, handle()->port, login_.database());
  }

  std::unique_ptr<SourceConnection> open_another() override {
    auto other = std::make_unique<MySql>(login_, progress_);
    other->send("SET lock_wait_timeout = 1");  // in seconds, and the least that MySQL allows
    try {
      other->first_row(locking_query_);
    } catch (const Error&) {
      if (mysql_errno(other->handle()) == ER_LOCK_WAIT_TIMEOUT) return nullptr;
      throw;
    }
    return other;
  }

  // InnoDB does not show which transaction wrote a row.
  std::optional<Changes> changes_since(const CommitHorizon& /*earlier*/) override { return std::nullopt; }

  DatabaseTable open_table(const std::vector<std::string>& name, const std::string& filter) override {
    DatabaseTable table;
    for (const std::string& part : name) table.quoted += (table.quoted.empty() ? "" : ".") + backquoted(part);
    locking_query_ = locking_query(table, filter);
    first_row(locking_query_);
    for_each_row("SHOW COLUMNS FROM " + table.quoted, [&](MYSQL_ROW row, MYSQL_RES*) {
      choose_type(table.columns.emplace_back(DatabaseColumn{.name = row[0],
                                                            .declared_type = row[1],
                                                            .nullable = std::string_view(row[2]) != "NO",
                                                            .quoted = backquoted(row[0])}));
    });
    for_each_row(fmt::format("SHOW KEYS FROM {} WHERE Key_name = 'PRIMARY'", table.quoted),
                 [&](MYSQL_ROW row, MYSQL_RES*) { table.primary_key.emplace_back(row[4]); });
    return table;
  }

  std::vector<std::optional<Datum>> first_row(const std::string& query) override {
    std::vector<std::optional<Datum>> first;
    for_each_row(query, [&](MYSQL_ROW row, MYSQL_RES* rows) {
      for (unsigned i = first.size(); i < mysql_num_fields(rows); ++i) {
        std::optional<Datum>& datum = first.emplace_back();
        if (row[i] != nullptr)
          datum = datum_of({row[i], mysql_fetch_lengths(rows)[i]}, *mysql_fetch_field_direct(rows, i));
      }
    });
    return first;
  }

  void read(const std::string& query, RowSink& sink) override {
    std::vector<ColumnSink>& columns = sink.columns();
    for_each_row(query, [&](MYSQL_ROW row, MYSQL_RES* rows) {
      const unsigned long* lengths = mysql_fetch_lengths(rows);
      size_t bytes = 0;
      for (size_t i = 0; i < columns.size(); ++i) {
        bytes += lengths[i] + sizeof(int32_t);
        if (row[i] == nullptr) {
          columns[i].add_null();
        } else {
          columns[i].add_text({row[i], lengths[i]});
        }
      }
      sink.end_row(bytes);
    });
  }

  std::string since(const DatabaseColumn& column, const std::string& literal,
                    std::chrono::microseconds span) const override {
    return fmt::format("{} >= CAST({} AS DATETIME(6)) - INTERVAL {} MICROSECOND", column.quoted, literal,
                       span.count());
  }

 private:
  MYSQL* handle() const { return connection_.get(); }

  static Datum datum_of(std::string_view text, const MYSQL_FIELD& field) {
    const bool is_string = field.type >= MYSQL_TYPE_TINY_BLOB || field.type == MYSQL_TYPE_VARCHAR;
    if (is_string && field.charsetnr == kBinaryCharset) return Datum::of_bytes(text);
    const bool is_number = IS_NUM(field.type) && field.type != MYSQL_TYPE_TIMESTAMP;
    return {is_number ? Datum::Kind::kNumber : Datum::Kind::kText, std::string(text)};
  }

  std::string quote_text(const std::string& text) override {
    std::string escaped(2 * text.size() + 1, '\0');
    escaped.resize(mysql_real_escape_string(handle(), escaped.data(), text.data(), text.size()));
    return "'" + escaped + "'";
  }

  [[noreturn]] void fail_with_last_error() const { fail(ErrorKind::kIo, "MySQL: {}", mysql_error(handle())); }

  void send(const std::string& statement) {
    if (mysql_send_query(handle(), statement.data(), statement.size()) != 0) fail_with_last_error();
    pollfd socket{.fd = mysql_get_socket(handle()), .events = POLLIN};
    while (poll(&socket, 1, kPollMilliseconds) <= 0) progress_.throw_if_cancelled();
    if (mysql_read_query_result(handle()) != 0) fail_with_last_error();
  }

  template <typename Visit>
  void for_each_row(const std::string& query, Visit visit) {
    send(query);
    const std::unique_ptr<MYSQL_RES, decltype(&mysql_free_result)> rows(mysql_use_result(handle()),
                                                                        mysql_free_result);
    if (!rows) fail_with_last_error();
    try {
      while (MYSQL_ROW row = mysql_fetch_row(rows.get())) visit(row, rows.get());
    } catch (...) {
      shutdown(mysql_get_socket(handle()), SHUT_RDWR);  // or freeing the result would read all the rest
      throw;
    }
    if (mysql_errno(handle()) != 0) fail_with_last_error();
  }

  MySqlLogin login_;
  const Progress& progress_;
  MySqlHandle connection_;
  std::string locking_query_;
};

}  // namespace

std::unique_ptr<SourceConnection> connect_mysql(const std::string& url, const Progress& progress) {
  return std::make_unique<MySql>(MySqlLogin(url), progress);
}

}  // namespace skipstone::ingest
