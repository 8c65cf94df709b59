#include "dialect/query_file.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "dialect/lexer.h"
#include "iceberg/encoding/json.h"
#include "workload/workload.h"

namespace skipstone::dialect {
namespace {

using nlohmann::json;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kBlanks = " \t\r\n";

// The first member with one of these names, in any case.
const json* member_named(const json& object, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    for (const auto& member : object.items()) {
      if (equals_ignoring_case(member.key(), name) && !member.value().is_null()) return &member.value();
    }
  }
  return nullptr;
}

// Spark quotes names with backticks.
std::string with_standard_quotes(std::string_view text) {
  std::string standard;
  for (size_t start = 0; start < text.size();) {
    Lexer lexer(text.substr(start));
    Token token = lexer.next();
    while (token.kind != Token::Kind::kEnd && !token.is("`")) token = lexer.next();
    const size_t close =
        token.kind == Token::Kind::kEnd ? std::string_view::npos : text.find('`', start + token.end());
    if (close == std::string_view::npos) return standard.append(text.substr(start));
    standard.append(text.substr(start, token.offset));
    standard += quote_identifier(text.substr(start + token.end(), close - start - token.end()));
    start = close + 1;
  }
  return standard;
}

class Listing {
 public:
  void add_script(std::string_view text, double count, size_t line, bool counts_lines) {
    const std::string script = with_standard_quotes(text);
    const char* counted = script.data();
    for (const std::string_view statement : split_statements(script)) {
      if (counts_lines) line += std::count(std::exchange(counted, statement.data()), statement.data(), '\n');
      add(statement, count, line);
    }
  }

  void add_json(const json& entry, size_t line) {
    const json* text =
        entry.is_object() ? member_named(entry, {"sql", "query", "query_text", "statement", "statement_text"})
                          : &entry;
    if (text == nullptr || !text->is_string())
      return add_problem(line, R"(the entry has no "sql" or "query" text)");
    const json* count = entry.is_object() ? member_named(entry, {"count", "weight"}) : nullptr;
    // Some exporters write every number as a string.
    const json number = count == nullptr ? json(1)
                        : count->is_string()
                            ? json::parse(count->get<std::string>().substr(0, 32), nullptr, false)
                            : *count;
    if (!number.is_number() || !(number.get<double>() > 0))
      return add_problem(line, "the count is not a number above zero");
    add_script(text->get_ref<const std::string&>(), std::min(number.get<double>(), workload::kMaxWeight),
               line, false);
  }

  void add_problem(size_t line, std::string problem) {
    queries_.push_back({.line = line, .problem = std::move(problem)});
  }

  std::vector<ListedQuery> take() { return std::move(queries_); }

 private:
  void add(std::string_view statement, double count, size_t line) {
    const auto [position, is_new] = positions_.try_emplace(std::string(statement), queries_.size());
    if (is_new) queries_.push_back({.text = position->first, .count = 0, .line = line});
    queries_[position->second].count += count;
  }

  std::vector<ListedQuery> queries_;
  std::unordered_map<std::string, size_t> positions_;
};

std::optional<json> try_json(std::string_view text) {
  try {
    return iceberg::parse_json(text);
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::vector<ListedQuery> list_queries(std::string_view bytes, std::string_view path) {
  if (bytes.find('\0') != std::string_view::npos) {
    fail(ErrorKind::kInvalidInput,
         "The workload {} is not UTF-8 text. If it is UTF-16 or compressed, save it as plain UTF-8", path);
  }
  std::string text(bytes.substr(bytes.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  Listing listing;
  const size_t first = text.find_first_not_of(kBlanks);
  if (first == std::string::npos || (text[first] != '{' && text[first] != '[')) {
    listing.add_script(text, 1, 1, true);
  } else if (const std::optional<json> whole = try_json(text)) {
    size_t entry = 0;
    for (const json& each : whole->is_array() ? *whole : json::array({*whole}))
      listing.add_json(each, ++entry);
  } else {
    for (size_t start = 0, line = 1; start < text.size(); ++line) {
      const std::string_view row = std::string_view(text).substr(start, text.find('\n', start) - start);
      start += row.size() + 1;
      if (row.find_first_not_of(kBlanks) == std::string_view::npos) continue;
      if (const std::optional<json> entry = try_json(row)) {
        listing.add_json(*entry, line);
      } else {
        listing.add_problem(line, "the line is not valid JSON");
      }
    }
  }
  return listing.take();
}

}  // namespace skipstone::dialect
