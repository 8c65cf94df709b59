#include "ingest/fetch/selection.h"

#include <fmt/ranges.h>

#include "base/error.h"
#include "ingest/text/cell_rule.h"

namespace skipstone::ingest {
namespace {

using iceberg::TypeId;

constexpr int64_t kMaxPages = 10'000;
// Keys that fill less of their range than this are sparse: equal ranges would not hold equal rows.
constexpr int kSparseFactor = 4;

bool is_number(const iceberg::Type& type) { return type.id >= TypeId::kInt && type.id <= TypeId::kDecimal; }

// "a IS NULL OR b IS NULL" and the like, for the columns that may be NULL.
std::string null_test(const ColumnList& columns, std::string_view test, std::string_view conjunction) {
  std::vector<std::string> tests;
  for (const DatabaseColumn* column : columns) {
    if (column->nullable) tests.push_back(fmt::format("{} {}", column->quoted, test));
  }
  return fmt::to_string(fmt::join(tests, conjunction));
}
std::string none_is_null(const ColumnList& columns) { return null_test(columns, "IS NOT NULL", " AND "); }
std::string any_is_null(const ColumnList& columns) { return null_test(columns, "IS NULL", " OR "); }

std::string all_of(std::vector<std::string> conditions) {
  std::erase(conditions, "");
  return fmt::to_string(fmt::join(conditions, " AND "));
}

// Aliased, or ORDER BY would take a column's name for its text.
std::string texts_of(const ColumnList& columns) {
  std::vector<std::string> texts;
  for (const DatabaseColumn* column : columns)
    texts.push_back(fmt::format("{} AS skipstone_{}", column->text_sql, texts.size()));
  return fmt::to_string(fmt::join(texts, ", "));
}

std::string list_of(const ColumnList& columns, std::string_view suffix) {
  std::vector<std::string> names;
  for (const DatabaseColumn* column : columns) names.push_back(column->quoted + std::string(suffix));
  return fmt::to_string(fmt::join(names, ", "));
}

std::optional<int64_t> integer_of(const Datum& datum) {
  const std::optional<Value> value = CellRule::lenient({.id = TypeId::kLong}).read(datum.text);
  return value && !value->is_null() ? std::optional(value->as_integer()) : std::nullopt;
}

}  // namespace

ColumnList columns_named(const DatabaseTable& table, const std::vector<std::string>& names) {
  ColumnList columns;
  for (const std::string& name : names) {
    const DatabaseColumn* column = &table.column(name);
    if (std::ranges::find(columns, column) != columns.end())
      fail(ErrorKind::kInvalidInput, "Column {} is named twice", name);
    columns.push_back(column);
  }
  return columns;
}

Datum datum_for(const DatabaseColumn& column, const std::string& text) {
  if (is_number(column.type)) return {Datum::Kind::kNumber, text};
  // MySQL and SQLite would compare with any text, and pass all rows or none.
  const bool is_moment = column.type.id == TypeId::kDate || column.type.id == TypeId::kTimestamp ||
                         column.type.id == TypeId::kTimestampTz;
  if (is_moment && (!parse_moment(text, DateOrder::kUnknown) || text.find('-') != 4)) {
    fail(ErrorKind::kInvalidInput, "{} is no value for {}. Spell it as 2024-03-01 or 2024-03-01 12:00:00",
         show_cell(text), column.name);
  }
  return {Datum::Kind::kText, text};
}

Selection Selection::where(std::string condition) const {
  Selection narrower = *this;
  narrower.conditions_.push_back(std::move(condition));
  return narrower;
}

std::string Selection::query(std::string_view selected) const {
  const std::string condition = all_of(conditions_);
  return fmt::format("SELECT {} FROM {}{}{}", selected, table_->quoted, condition.empty() ? "" : " WHERE ",
                     condition);
}

int64_t Selection::count() const { return std::stoll(connection_->first_row(query("count(*)")).at(0)->text); }

Tuple Selection::row_at(const ColumnList& key, std::string_view direction, int64_t offset) const {
  Tuple values;
  for (const std::optional<Datum>& value : connection_->first_row(
           fmt::format("{} ORDER BY {} LIMIT 1 OFFSET {}", where(none_is_null(key)).query(texts_of(key)),
                       list_of(key, direction), offset))) {
    values.push_back(value.value());
  }
  return values;
}

// Spelled out, because MySQL uses no index for (a, b) > (1, 2).
std::string Selection::compare(const ColumnList& key, const Tuple& values, char sign,
                               std::string_view last) const {
  std::string condition;
  for (size_t i = values.size(); i-- > 0;) {
    const std::string literal = connection_->literal(values[i]);
    condition = condition.empty() ? fmt::format("{} {} {}", key[i]->quoted, last, literal)
                                  : fmt::format("{0} {1}= {2} AND ({0} {1} {2} OR {3})", key[i]->quoted, sign,
                                                literal, condition);
  }
  return condition;
}

std::string Selection::after(const ColumnList& key, const Tuple& values) const {
  return compare(key, values, '>', ">");
}
std::string Selection::up_to(const ColumnList& key, const Tuple& values) const {
  return compare(key, values, '<', "<=");
}

// The last key of each page but the last, ascending.
std::vector<Tuple> Selection::cuts(const ColumnList& key, int64_t rows, int64_t page_rows) const {
  const int64_t pages = (rows - 1) / page_rows + 1;
  std::vector<Tuple> cuts;
  if (key.size() == 1 && (key[0]->type.id == TypeId::kInt || key[0]->type.id == TypeId::kLong)) {
    const auto ends = connection_->first_row(query(fmt::format("min({0}), max({0})", key[0]->value_sql)));
    const std::optional<int64_t> low = ends[0] ? integer_of(*ends[0]) : std::nullopt;
    const std::optional<int64_t> high = ends[1] ? integer_of(*ends[1]) : std::nullopt;
    const Int128 range = low && high ? Int128{*high} - *low + 1 : 0;
    if (range >= pages && range <= Int128{rows} * kSparseFactor) {
      for (int64_t page = 1; page < pages; ++page) {
        cuts.push_back({{Datum::Kind::kNumber, fmt::to_string(*low + range * page / pages - 1)}});
      }
      return cuts;
    }
  }
  for (Tuple last; std::ssize(cuts) + 1 < pages; cuts.push_back(last)) {
    Tuple next = where(after(key, last)).row_at(key, "", page_rows - 1);
    if (next.empty() || next == last) break;
    last = std::move(next);
  }
  return cuts;
}

Pages Selection::paginate(const std::vector<FetchedColumn>& columns, const ColumnList& key,
                          int64_t page_rows) const {
  std::vector<std::string_view> values;
  values.reserve(columns.size());
  for (const FetchedColumn& column : columns) values.emplace_back(column.sql());
  const std::string selected = fmt::to_string(fmt::join(values, ", "));
  Pages pages{.rows = count()};
  if (pages.rows == 0) return pages;
  if (key.empty() || pages.rows <= page_rows) return {pages.rows, {query(selected)}};

  const Selection keyed = where(none_is_null(key));
  Tuple last;
  for (Tuple& cut : cuts(key, pages.rows, std::max(page_rows, pages.rows / kMaxPages))) {
    pages.queries.push_back(keyed.where(after(key, last)).where(up_to(key, cut)).query(selected));
    last = std::move(cut);
  }
  pages.queries.push_back(keyed.where(after(key, last)).query(selected));
  if (const std::string nulls = any_is_null(key); !nulls.empty()) {
    pages.queries.push_back(where("(" + nulls + ")").query(selected));
  }
  return pages;
}

std::string Selection::looking_back(const DatabaseColumn& column, const Datum& from,
                                    const std::string& lookback) const {
  const std::string literal = connection_->literal(from);
  if (lookback.empty()) return fmt::format("{} >= {}", column.quoted, literal);
  if (!is_number(column.type)) return connection_->since(column, literal, parse_duration(lookback));
  // In one number, because MySQL refuses a subtraction that takes an unsigned value below zero.
  const std::optional<Number> number = parse_number(from.text, '.');
  const std::optional<Int128> whole = number ? number->unscaled(kMaxDecimalDigits - 1, 0) : std::nullopt;
  const int64_t span = integer_of({.text = lookback}).value();
  return whole ? fmt::format("{} >= {}", column.quoted, *whole - span)
               : fmt::format("{} >= {} - {}", column.quoted, from.text, span);
}

Selection Selection::window(Watermark& watermark, bool is_first, const Overlap& overlap,
                            std::vector<std::string>& notes) const {
  const ColumnList cursor = columns_named(*table_, watermark.cursor);
  if (cursor.empty()) return *this;
  const std::string started = after(cursor, watermark.start);
  const std::string is_new = after(cursor, watermark.position);
  std::string lower = is_new;
  if (overlap.changed && !is_new.empty()) {
    // An unchanged row can be new as well, by coming to pass a filter such as "day < current_date".
    lower = overlap.changed->empty() ? "" : fmt::format("({} OR {})", *overlap.changed, is_new);
  } else if (overlap.has_keys && !is_new.empty()) {
    lower = looking_back(*cursor[0], watermark.position[0], overlap.lookback);
  }
  if (Tuple last = where(started).where(is_new).row_at(cursor, " DESC", 0); !last.empty())
    watermark.position = std::move(last);
  // The upper end keeps rows that arrive during this run for the next.
  const std::string range =
      watermark.position.empty()
          ? "1 = 0"
          : all_of({none_is_null(cursor), started, lower, up_to(cursor, watermark.position)});

  const std::string nulls = any_is_null(cursor);
  if (nulls.empty()) return where(range);
  if (overlap.has_keys || (is_first && watermark.start.empty()))
    return where(fmt::format("({} OR {})", range, all_of({"(" + nulls + ")", overlap.changed.value_or("")})));
  if (const int64_t rows = where("(" + nulls + ")").count(); rows > 0) {
    notes.push_back(
        fmt::format("Source rows with NULL in a cursor column: {}. Without --key, only a first run from the "
                    "start takes such rows.",
                    rows));
  }
  return where(range);
}

void Selection::check_unique(const ColumnList& key) const {
  std::vector<std::string> values;
  for (const std::optional<Datum>& value : connection_->first_row(fmt::format(
           "{} GROUP BY {} HAVING count(*) > 1 LIMIT 1", query(texts_of(key)), list_of(key, "")))) {
    values.push_back(fmt::format("{}={}", key[values.size()]->name, value ? value->text : "NULL"));
  }
  if (!values.empty())
    fail(ErrorKind::kInvalidInput, "Several source rows have the key {}", fmt::join(values, ", "));
}

}  // namespace skipstone::ingest
