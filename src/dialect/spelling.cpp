#include "dialect/spelling.h"

#include <arrow/util/string.h>

#include "base/error.h"
#include "base/text.h"
#include "dialect/token_reader.h"

namespace skipstone::dialect {
namespace {

// At each separator outside double quotes. The pieces are trimmed.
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

std::string sql_keys(const std::vector<std::string>& columns) {
  auto keys = split_unquoted(fmt::to_string(fmt::join(columns, ",")), ',');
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

std::string layout_clause(const OptimizeRequest& request) {
  using enum OptimizeRequest::Layout;
  if (!request.columns.empty() && (request.layout == kKept || request.layout == kWorkload))
    fail(ErrorKind::kInvalidInput, "Columns go with a sort or a curve, and the request names neither");
  if (!request.workload.empty() && request.layout != kWorkload)
    fail(ErrorKind::kInvalidInput, "A file of queries goes with the layout kWorkload");
  switch (request.layout) {
    case kSort:
      return " SORT BY " + sql_keys(request.columns);
    case kZOrder:
      return " ZORDER BY " + sql_keys(request.columns);
    case kHilbert:
      return " HILBERT BY " + sql_keys(request.columns);
    case kWorkload:
      return request.workload.empty() ? " FOR WORKLOAD" : " FOR WORKLOAD " + quote_string(request.workload);
    case kKept:
      break;
  }
  return {};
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

std::string sql_fragment(std::string_view text, std::string_view what) {
  TokenReader reader(text);
  const auto fragment = reader.fragment(what);
  if (reader.peek().kind != Token::Kind::kEnd) reader.expected(fmt::format("the end of {}", what));
  return fmt::format("({})", fragment.text);
}

Optimize optimize_request(const OptimizeRequest& request) {
  std::string statement = "OPTIMIZE " + sql_name(request.table);
  if (!request.where.empty()) statement += " WHERE " + sql_fragment(request.where, "a condition");
  statement += layout_clause(request);
  std::vector<std::string> options;
  if (request.dry_run) options.emplace_back("dry_run = true");
  for (const auto& [name, value] : request.options) options.push_back(sql_option(name, value));
  if (!options.empty()) statement += fmt::format(" WITH ({})", fmt::join(options, ", "));
  return std::get<Optimize>(*parse(statement));
}

}  // namespace skipstone::dialect
