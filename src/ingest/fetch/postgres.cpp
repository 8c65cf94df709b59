// PostgreSQL, through libpq. All connections of one fetch share a snapshot.
#include <fmt/ranges.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "ingest/fetch/connection.h"
#include "ingest/fetch/postgres_copy.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;
using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

constexpr int kPollMilliseconds = 100;
constexpr int kScaleOfPlainNumeric = 18;
constexpr int kModifierOffset = 4;

// The settings make a value's text exact, and the same for every user.
constexpr const char* kBegin =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL client_encoding = 'UTF8'; "
    "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres'; "
    "SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL client_min_messages = "
    "error; "
    "SET LOCAL idle_in_transaction_session_timeout = 0";

// Each column's name, declared type, NOT NULL and place in the primary key; then, below any domains, its
// type or that of its elements, the type's modifier, and whether it is an array.
constexpr const char* kDescribe = R"(
  WITH RECURSIVE typed(attnum, type, modifier, depth) AS (
    SELECT attnum, atttypid, atttypmod, 0 FROM pg_catalog.pg_attribute
    WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
    UNION ALL
    SELECT attnum, typbasetype, typtypmod, depth + 1
    FROM typed JOIN pg_catalog.pg_type t ON t.oid = type AND typtype = 'd')
  SELECT DISTINCT ON (a.attnum) attname, format_type(atttypid, atttypmod), attnotnull,
    (SELECT array_position(conkey, a.attnum) FROM pg_catalog.pg_constraint
     WHERE conrelid = attrelid AND contype = 'p'),
    (SELECT typname FROM pg_catalog.pg_type e
     WHERE e.oid = coalesce(element.oid, t.oid) AND e.typnamespace = 'pg_catalog'::regnamespace),
    modifier, element.oid IS NOT NULL
  FROM typed JOIN pg_catalog.pg_attribute a ON a.attrelid = $1::regclass AND a.attnum = typed.attnum
    JOIN pg_catalog.pg_type t ON t.oid = type
    LEFT JOIN pg_catalog.pg_type element ON element.typarray = t.oid
  ORDER BY a.attnum, depth DESC)";

// Sets the type of the column, or of its elements. Returns the type to cast it to, if it needs a cast.
std::string_view choose_type(DatabaseColumn& column, std::string_view name, int modifier) {
  static const std::map<std::string_view, TypeId> kTypes = {
      {"bool", TypeId::kBoolean},  {"int2", TypeId::kInt},       {"int4", TypeId::kInt},
      {"int8", TypeId::kLong},     {"float4", TypeId::kFloat},   {"float8", TypeId::kDouble},
      {"date", TypeId::kDate},     {"time", TypeId::kTime},      {"timestamp", TypeId::kTimestamp},
      {"text", TypeId::kString},   {"varchar", TypeId::kString}, {"timestamptz", TypeId::kTimestampTz},
      {"bpchar", TypeId::kString}, {"uuid", TypeId::kUuid},      {"bytea", TypeId::kBinary}};
  if (const auto found = kTypes.find(name); found != kTypes.end()) {
    column.type = {.id = found->second};
    return {};
  }
  if (name == "oid") {
    column.type = {.id = TypeId::kLong};
    return "int8";
  }
  if (name == "money") {
    set_decimal_type(column, 19, 2);
    return "numeric";
  }
  if (name != "numeric") {
    column.type = {.id = TypeId::kString};
  } else if (modifier < 0) {
    set_decimal_type(column, kMaxDecimalDigits, kScaleOfPlainNumeric);
    column.caveat = "has no declared precision, so a value that does not fit DECIMAL(38,18) will be refused";
  } else {
    // The scale is the low 11 bits, signed.
    modifier -= kModifierOffset;
    set_decimal_type(column, modifier >> 16, ((modifier & 0x7ff) ^ 0x400) - 0x400);
  }
  return column.type.id == TypeId::kString ? "text" : "";
}

class Postgres final : public Connection {
 public:
  Postgres(std::string url, const Progress& progress) : url_(std::move(url)), progress_(progress) {
    // libpq's own message would repeat the URL.
    const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> parsed(
        PQconninfoParse(url_.c_str(), nullptr), PQconninfoFree);
    if (!parsed) {
      fail(ErrorKind::kInvalidInput,
           "libpq cannot read the source's URL. Check the names of its options, and percent-encode the "
           "password");
    }
    const std::array<const char*, 3> keys = {"fallback_application_name", "dbname", nullptr};
    const std::array<const char*, 3> values = {"skipstone", url_.c_str(), nullptr};
    connection_.reset(PQconnectdbParams(keys.data(), values.data(), 1));
    if (PQstatus(handle()) != CONNECTION_OK) fail_with(nullptr);
    run(kBegin);
  }

  std::string address() const override {
    return fmt::format("postgresql://{}:{}/{}", PQhost(handle()), PQport(handle()), PQdb(handle()));
  }

  std::unique_ptr<Connection> open_another() override {
    if (snapshot_.empty()) snapshot_ = first_row("SELECT pg_export_snapshot()").at(0)->text;
    auto other = std::make_unique<Postgres>(url_, progress_);
    other->run("SET TRANSACTION SNAPSHOT " + quote_text(snapshot_));
    return other;
  }

  DatabaseTable describe(const std::vector<std::string>& name) override {
    DatabaseTable table;
    for (const std::string& part : name)
      table.quoted += (table.quoted.empty() ? "" : ".") + quote_identifier(part);
    // The lock keeps the columns as they are described.
    query(fmt::format("SELECT FROM {} LIMIT 0", table.quoted));
    const Reply reply = query(kDescribe, table.quoted.c_str());
    std::map<int, std::string> key;
    for (int row = 0; row < PQntuples(reply.get()); ++row) {
      const auto cell = [&](int index) { return std::string(PQgetvalue(reply.get(), row, index)); };
      DatabaseColumn column{.name = cell(0), .declared_type = cell(1), .nullable = cell(2) != "t"};
      if (!cell(3).empty()) key[std::stoi(cell(3))] = column.name;
      const std::string_view cast = choose_type(column, cell(4), std::stoi(cell(5)));
      const bool is_array = cell(6) == "t";
      if (is_array)
        column.type = {.id = TypeId::kList, .children = {{.name = "element", .type = column.type}}};
      column.value_sql = column.quoted = quote_identifier(column.name);
      if (!cast.empty()) column.value_sql += fmt::format("::{}{}", cast, is_array ? "[]" : "");
      column.text_sql = column.value_sql + "::text";
      table.columns.push_back(std::move(column));
    }
    for (const auto& [place, column] : key) table.primary_key.push_back(column);
    return table;
  }

  std::vector<std::optional<Datum>> first_row(const std::string& sql) override {
    const Reply reply = query(sql);
    std::vector<std::optional<Datum>> row(PQntuples(reply.get()) == 0 ? 0 : PQnfields(reply.get()));
    for (int i = 0; std::cmp_less(i, row.size()); ++i) {
      if (PQgetisnull(reply.get(), 0, i) == 0) row[i] = Datum{.text = PQgetvalue(reply.get(), 0, i)};
    }
    return row;
  }

  void read(const std::string& sql, RowSink& sink) override {
    query(fmt::format("COPY ({}) TO STDOUT (FORMAT binary)", sql));
    for (bool is_first = true;;) {
      char* data = nullptr;
      const int length = PQgetCopyData(handle(), &data, 1);
      const std::unique_ptr<char, decltype(&PQfreemem)> owner(data, PQfreemem);
      if (length < 0) break;
      if (length == 0) {
        receive();
      } else {
        decode_copy_message({data, static_cast<size_t>(length)}, std::exchange(is_first, false), sink);
      }
    }
    await();
  }

  std::string since(const DatabaseColumn& column, const std::string& literal,
                    std::chrono::microseconds span) const override {
    return fmt::format("{} >= {} {} - interval '{} milliseconds'", column.quoted,
                       column.type.id == TypeId::kTimestampTz ? "timestamptz" : "timestamp", literal,
                       span.count() / 1000);
  }

 private:
  PGconn* handle() const { return connection_.get(); }

  std::string quote_text(const std::string& text) override {
    const std::unique_ptr<char, decltype(&PQfreemem)> quoted(
        PQescapeLiteral(handle(), text.data(), text.size()), PQfreemem);
    if (!quoted) fail_with(nullptr);
    return quoted.get();
  }

  [[noreturn]] void fail_with(const PGresult* reply) const {
    const char* primary = PQresultErrorField(reply, PG_DIAG_MESSAGE_PRIMARY);
    const std::string_view message = primary != nullptr ? primary : PQerrorMessage(handle());
    fail(ErrorKind::kIo, "PostgreSQL: {}", message.substr(0, message.find_last_not_of('\n') + 1));
  }

  // Waits a moment for more of the reply. An interrupt also stops the server's work.
  void receive() {
    pollfd socket{.fd = PQsocket(handle()), .events = POLLIN};
    poll(&socket, 1, kPollMilliseconds);
    try {
      progress_.throw_if_cancelled();
    } catch (const Error&) {
      const std::unique_ptr<PGcancelConn, decltype(&PQcancelFinish)> request(PQcancelCreate(handle()),
                                                                             PQcancelFinish);
      PQcancelBlocking(request.get());
      throw;
    }
    if (PQconsumeInput(handle()) == 0) fail_with(nullptr);
  }

  // The last reply to what was sent, or the one that begins a copy.
  Reply await() {
    for (Reply last(nullptr, PQclear);;) {
      while (PQisBusy(handle()) != 0) receive();
      Reply next(PQgetResult(handle()), PQclear);
      if (!next && last) return last;
      const ExecStatusType status = PQresultStatus(next.get());
      if (status == PGRES_COPY_OUT) return next;
      if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK) fail_with(next.get());
      last = std::move(next);
    }
  }

  void run(const std::string& statements) {
    if (PQsendQuery(handle(), statements.c_str()) == 0) fail_with(nullptr);
    await();
  }

  // The server takes only one statement this way, whatever the user's filter holds.
  Reply query(const std::string& sql, const char* parameter = nullptr) {
    const int count = parameter == nullptr ? 0 : 1;
    if (PQsendQueryParams(handle(), sql.c_str(), count, nullptr, &parameter, nullptr, nullptr, 0) == 0) {
      fail_with(nullptr);
    }
    return await();
  }

  std::string url_;
  const Progress& progress_;
  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_{nullptr, PQfinish};
  std::string snapshot_;
};

}  // namespace

std::unique_ptr<Connection> connect_postgres(const std::string& url, const Progress& progress) {
  return std::make_unique<Postgres>(url, progress);
}

}  // namespace skipstone::ingest
