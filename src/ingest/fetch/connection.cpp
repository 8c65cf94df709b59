#include "ingest/fetch/connection.h"

#include <arrow/util/string.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "ingest/text/spelling.h"

namespace skipstone::ingest {
namespace {

// A client library would take part of such a password for the host or the database, and print it.
void check_password_is_escaped(std::string_view after_scheme) {
  const size_t last = after_scheme.rfind('@');
  if (last == std::string_view::npos || after_scheme.find_first_of("@/?#") == last) return;
  fail(ErrorKind::kInvalidInput,
       "The source's URL is ambiguous. In a user name, password or option, write @ as %40, / as %2F, ? as "
       "%3F and # as %23");
}

bool is_file(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

std::string sqlite_path(std::string path) {
  if (!path.starts_with("//")) return path;
  path.erase(0, 2);
  // SQLAlchemy spells a relative path with three slashes, and an absolute one with four.
  return path.starts_with('/') && !is_file(path) && is_file(path.substr(1)) ? path.substr(1) : path;
}

}  // namespace

Datum Datum::of_bytes(std::string_view bytes) { return {Kind::kBytes, arrow::HexEncode(bytes)}; }

const DatabaseColumn& DatabaseTable::column(std::string_view name) const {
  std::vector<std::string_view> names;
  const DatabaseColumn* similar = nullptr;
  for (const DatabaseColumn& column : columns) {
    if (column.name == name) return column;
    if (equals_ignoring_case(column.name, name)) similar = &column;
    names.emplace_back(column.name);
  }
  if (similar != nullptr) return *similar;
  fail(ErrorKind::kNotFound, "The source table has no column {}. It has: {}", name, fmt::join(names, ", "));
}

std::string SourceConnection::literal(const Datum& datum) {
  // Unquoted, because MySQL compares an integer with a string as two doubles.
  if (datum.kind == Datum::Kind::kNumber) {
    const std::optional<Number> number = parse_number(datum.text, '.');
    if (number && datum.text.find_first_not_of("0123456789+-.eE") == std::string::npos) return datum.text;
    fail(ErrorKind::kInvalidInput, "{:?} is not a plain number, as its column calls for", datum.text);
  }
  if (datum.kind == Datum::Kind::kBytes) {
    if (datum.text.find_first_not_of("0123456789ABCDEF") == std::string::npos) return "X'" + datum.text + "'";
    fail(ErrorKind::kCorrupt, "{:?} is not hexadecimal", datum.text);
  }
  return quote_text(datum.text);
}

std::string SourceConnection::locking_query(const DatabaseTable& table, const std::string& filter) {
  return fmt::format("SELECT 1 FROM {}{}{} LIMIT 0", table.quoted, filter.empty() ? "" : " WHERE ", filter);
}

std::unique_ptr<SourceConnection> connect(const std::string& url, const Progress& progress) {
  const size_t colon = url.find(':');
  const std::string scheme = colon == std::string::npos ? "" : to_lower(url.substr(0, colon));
  const std::string rest = url.substr(colon + 1);
  if (scheme == "sqlite") return connect_sqlite(sqlite_path(rest), progress);
  const bool is_postgres = scheme == "postgresql" || scheme == "postgres";
  if ((is_postgres || scheme == "mysql" || scheme == "mariadb") && rest.starts_with("//")) {
    check_password_is_escaped(std::string_view(rest).substr(2));
    return is_postgres ? connect_postgres("postgresql:" + rest, progress) : connect_mysql(url, progress);
  }
  if (is_file(url)) return connect_sqlite(url, progress);
  fail(ErrorKind::kInvalidInput,
       "The source is no file, and no URL that Skipstone knows. Give postgresql://user@host/database, "
       "mysql://user@host/database or sqlite:path");
}

void set_decimal_type(DatabaseColumn& column, int precision, int scale) {
  // PostgreSQL allows a scale that is negative, or above the precision.
  const int digits = scale < 0 ? precision - scale : std::max(precision, scale);
  if (digits <= kMaxDecimalDigits) {
    column.type = {.id = iceberg::TypeId::kDecimal, .precision = digits, .scale = std::max(scale, 0)};
    return;
  }
  column.type = {.id = iceberg::TypeId::kString};
  column.caveat = fmt::format("has more digits than a DECIMAL's {}, so it is text", kMaxDecimalDigits);
}

}  // namespace skipstone::ingest
