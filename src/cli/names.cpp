#include "cli/names.h"

#include <arrow/util/string.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "cli/command.h"
#include "sql/statements/lexer.h"

namespace skipstone::cli {

std::string sql_name(std::string_view name) {
  auto parts = split_unquoted(name, '.');
  for (auto& part : parts) {
    if (part.empty()) throw UsageError(fmt::format("'{}' is not a name", name));
    const sql::Token token = sql::Lexer(part).next();
    if (token.kind != sql::Token::Kind::kQuotedName || token.text != part) part = quote_identifier(part);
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

}  // namespace skipstone::cli
