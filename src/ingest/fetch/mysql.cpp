// MySQL and MariaDB, through MariaDB's Connector/C. Values arrive as text.
#include <arrow/util/uri.h>
#include <dlfcn.h>
#include <mariadb/mysql.h>
#include <poll.h>
#include <sys/socket.h>

#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/fetch/connection.h"
#include "ingest/fetch/row_sink.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

constexpr unsigned kBinaryCharset = 63;
constexpr int kPollMilliseconds = 100;

struct Login {
  std::string host;
  unsigned port = 0;
  std::string user;
  std::string password;
  std::string database;
  std::string socket;
  std::string ssl_mode = "preferred";
  std::string ssl_ca;
};

Login parse_url(const std::string& url) {
  // The parser's own messages would repeat the URL.
  const arrow::Result<arrow::util::Uri> uri = arrow::util::Uri::FromString(url);
  if (!uri.ok() || !uri->query_items().ok()) {
    fail(ErrorKind::kInvalidInput,
         "The source's URL is not of the form mysql://user:password@host:port/database. Percent-encode the "
         "password");
  }
  const std::string path = arrow::util::UriUnescape(uri->path());
  Login login{uri->host(), static_cast<unsigned>(std::max(uri->port(), 0)), uri->username(), uri->password(),
              path.empty() ? "" : path.substr(1)};
  const std::map<std::string, std::string*> options = {
      {"socket", &login.socket}, {"ssl-mode", &login.ssl_mode}, {"ssl-ca", &login.ssl_ca}};
  for (const auto& [name, value] : uri->query_items().ValueOrDie()) {
    if (!options.contains(name))
      fail(ErrorKind::kInvalidInput, "A mysql URL's options are socket, ssl-mode and ssl-ca");
    *options.at(name) = value;
  }
  const std::string& mode = login.ssl_mode = to_lower(login.ssl_mode);
  if (mode != "disabled" && mode != "preferred" && mode != "required" && mode != "verify_identity") {
    fail(ErrorKind::kInvalidInput, "ssl-mode is DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY");
  }
  return login;
}

// Null leaves the choice to the option files and the environment.
const char* or_null(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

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

class MySql final : public Connection {
 public:
  MySql(Login login, const Progress& progress) : login_(std::move(login)), progress_(progress) {
    const unsigned no_local_files = 0;
    const my_bool encrypts = login_.ssl_mode != "disabled" ? 1 : 0;
    const my_bool verifies = login_.ssl_mode == "verify_identity" ? 1 : 0;
    // The library's own idea of this folder is where it was built, which a package has left.
    if (Dl_info library; ::dladdr(reinterpret_cast<void*>(&mysql_init), &library) != 0)
      mysql_options(handle(), MYSQL_PLUGIN_DIR,
                    (std::filesystem::canonical(library.dli_fname).parent_path() / "plugin").c_str());
    mysql_options(handle(), MYSQL_READ_DEFAULT_GROUP, "client");
    mysql_options(handle(), MYSQL_OPT_LOCAL_INFILE, &no_local_files);
    mysql_options(handle(), MYSQL_OPT_SSL_ENFORCE, &encrypts);
    mysql_options(handle(), MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &verifies);
    if (!login_.ssl_ca.empty()) mysql_options(handle(), MYSQL_OPT_SSL_CA, login_.ssl_ca.c_str());
    if (mysql_real_connect(handle(), or_null(login_.host), or_null(login_.user), or_null(login_.password),
                           or_null(login_.database), login_.port, or_null(login_.socket), 0) == nullptr ||
        mysql_set_character_set(handle(), "utf8mb4") != 0) {
      fail_with_last_error();
    }
    if (login_.ssl_mode == "required" && mysql_get_ssl_cipher(handle()) == nullptr) {
      fail(ErrorKind::kIo, "MySQL: the server does not offer TLS, which ssl-mode=REQUIRED calls for");
    }
    // The server must wait while rows that it has sent are written.
    send("SET time_zone = '+00:00', net_write_timeout = 3600, sql_select_limit = 18446744073709551615");
    send("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ");
    send("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY");
  }

  std::string address() const override {
    return fmt::format("mysql://{}:{}/{}", handle()->host, handle()->port, login_.database);
  }

  std::unique_ptr<Connection> open_another() override { return std::make_unique<MySql>(login_, progress_); }

  DatabaseTable describe(const std::vector<std::string>& name) override {
    DatabaseTable table;
    for (const std::string& part : name) table.quoted += (table.quoted.empty() ? "" : ".") + backquoted(part);
    // The lock keeps the columns as they are described.
    first_row(fmt::format("SELECT 1 FROM {} LIMIT 0", table.quoted));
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

  Login login_;
  const Progress& progress_;
  std::unique_ptr<MYSQL, decltype(&mysql_close)> connection_{mysql_init(nullptr), mysql_close};
};

}  // namespace

std::unique_ptr<Connection> connect_mysql(const std::string& url, const Progress& progress) {
  return std::make_unique<MySql>(parse_url(url), progress);
}

}  // namespace skipstone::ingest
