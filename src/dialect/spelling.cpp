#include "dialect/spelling.h"

#include <arrow/util/string.h>

#include "base/error.h"
#include "base/text.h"
#include "dialect/token_reader.h"

namespace skipstone::dialect {
namespace {

// A name, then perhaps ASC or DESC, and NULLS FIRST or NULLS LAST.
std::string sql_key(std::string_view key) {
  std::string order;
  for (const std::string_view words : {" nulls first", " nulls last", " asc", " desc"}) {
    if (!to_lower(key).ends_with(words)) continue;
    order.insert(0, words);
    key.remove_suffix(words.size());
  }
  return sql_name(key) + order;
}

std::string sql_keys(std::string_view list) {
  auto keys = split_unquoted(list, ',');
  std::ranges::transform(keys, keys.begin(), sql_key);
  return fmt::format("({})", fmt::join(keys, ", "));
}

std::string sql_option(const std::string& name, const std::string& value) {
  const auto is_word = [](const std::string& text) {
    return !text.empty() &&
           std::ranges::all_of(text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
  };
  const bool is_bare = value == "true" || value == "false" ||
                       (is_word(value) && value.find_first_not_of("0123456789") == std::string::npos);
  return fmt::format("{} = {}", is_word(name) ? name : quote_identifier(name),
                     is_bare ? value : quote_string(value));
}

}  // namespace

std::string sql_name(std::string_view name) {
  auto parts = split_unquoted(name, '.');
  for (auto& part : parts) {
    if (part.empty()) fail(ErrorKind::kInvalidInput, "'{}' is not a name", name);
    const Token token = Lexer(part).next();
    if (token.kind != Token::Kind::kQuotedName || token.text != part) part = quote_identifier(part);
  }
  return fmt::to_string(fmt::join(parts, "."));
}

std::vector<std::string> split_unquoted(std::string_view text, char separator) {
  std::vector<std::string> pieces(1);
  bool quoted = false;
  for (const char c : text) {
    if (c == '"') quoted = !quoted;
    if (c == separator && !quoted) {
      pieces.emplace_back();
    } else {
      pieces.back() += c;
    }
  }
  for (auto& piece : pieces) piece = arrow::internal::TrimString(piece);
  return pieces;
}

std::string sql_fragment(std::string_view text, std::string_view what) {
  TokenReader reader(text);
  const auto fragment = reader.fragment(what);
  if (reader.peek().kind != Token::Kind::kEnd) reader.expected(fmt::format("the end of {}", what));
  return fmt::format("({})", fragment.text);
}

std::string optimize_statement(const OptimizeRequest& request) {
  std::string statement = "OPTIMIZE " + sql_name(request.table);
  if (!request.where.empty()) statement += " WHERE " + sql_fragment(request.where, "a condition");
  if (!request.sort.empty()) statement += " SORT BY " + sql_keys(request.sort);
  if (!request.zorder.empty()) statement += " ZORDER BY " + sql_keys(request.zorder);
  if (!request.hilbert.empty()) statement += " HILBERT BY " + sql_keys(request.hilbert);
  if (!request.workload.empty()) statement += " FOR WORKLOAD " + quote_string(request.workload);
  if (request.recorded_workload) statement += " FOR WORKLOAD";
  std::vector<std::string> options;
  for (const auto& [name, value] : request.options) options.push_back(sql_option(name, value));
  return options.empty() ? statement : fmt::format("{} WITH ({})", statement, fmt::join(options, ", "));
}

Optimize optimize_request(const OptimizeRequest& request) {
  return std::get<Optimize>(*parse(optimize_statement(request)));
}

}  // namespace skipstone::dialect
