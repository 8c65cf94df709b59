#include "dialect/token_reader.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "dialect/passwords.h"

namespace skipstone::dialect {
namespace {

constexpr size_t kExcerptReach = 60;  // bytes shown on each side of a mistake

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

size_t character_start(std::string_view text, size_t position) {
  while (position > 0 && position < text.size() && continues_character(text[position])) --position;
  return position;
}

}  // namespace

std::string point_at(std::string_view text, size_t offset, std::string_view problem) {
  if (text.empty() || has_password(text)) return std::string(problem);
  const std::string_view before = text.substr(0, offset);
  const size_t line_start = before.rfind('\n') + 1;  // npos wraps to 0
  const size_t line_end = std::min(text.find_first_of("\r\n", offset), text.size());
  const size_t from = std::max(line_start, character_start(text, offset - std::min(offset, kExcerptReach)));
  const size_t to = std::min(line_end, character_start(text, offset + kExcerptReach));

  const std::string label =
      fmt::format("LINE {}: {}", std::ranges::count(before, '\n') + 1, from > line_start ? "..." : "");
  std::string excerpt(text.substr(from, to - from));
  std::ranges::replace(excerpt, '\t', ' ');
  const size_t column = std::ranges::count_if(before.substr(from), std::not_fn(continues_character));
  return fmt::format("{}\n\n{}{}{}\n{}^", problem, label, excerpt, to < line_end ? "..." : "",
                     std::string(label.size() + column, ' '));
}

Token TokenReader::take() { return std::exchange(current_, lexer_.next()); }

bool TokenReader::accept(std::string_view words) {
  const size_t space = words.find(' ');
  if (!current_.is(words.substr(0, space))) return false;
  TokenReader ahead = *this;
  ahead.take();
  if (space != std::string_view::npos && !ahead.accept(words.substr(space + 1))) return false;
  *this = ahead;
  return true;
}

void TokenReader::expect(std::string_view words) {
  if (!accept(words)) expected(words.size() == 1 ? fmt::format("\"{}\"", words) : std::string(words));
}

void TokenReader::expect_end(std::string_view expected) {
  while (accept(";")) expected = "nothing more";
  if (!at_end()) this->expected(expected);
}

std::optional<Name> TokenReader::try_name() {
  Name name{.offset = current_.offset};
  do {
    if (!current_.is_name() || current_.text == "\"\"") return std::nullopt;
    if (name.parts.size() == kMaxListItems) {
      refuse(name.offset, fmt::format("A name may have at most {} parts", kMaxListItems));
    }
    name.parts.push_back(take().value());
  } while (accept("."));
  return name;
}

Name TokenReader::name(std::string_view what) {
  std::optional<Name> name = try_name();
  if (!name) expected(what);
  return *std::move(name);
}

void TokenReader::list(const std::function<void()>& read_item) {
  expect("(");
  size_t items = 0;
  do {
    if (items > 0 && current_.is(")")) break;  // DuckDB allows a comma after the last item
    if (++items > kMaxListItems) {
      refuse(current_.offset, fmt::format("A list may have at most {} items", kMaxListItems));
    }
    read_item();
  } while (accept(","));
  if (!accept(")")) expected("\",\" or \")\"");
}

Fragment TokenReader::fragment(std::string_view what, std::initializer_list<std::string_view> stops) {
  const size_t start = current_.offset;
  size_t end = start;
  size_t depth = 0;
  while (!at_end()) {
    if (current_.kind == Token::Kind::kUnclosed) expected(what);
    if (current_.is("(") || current_.is("[") || current_.is("{")) {
      if (++depth > kMaxBracketDepth) {
        refuse(current_.offset, fmt::format("Brackets may nest at most {} deep", kMaxBracketDepth));
      }
    } else if (current_.is(")") || current_.is("]") || current_.is("}")) {
      if (depth == 0) break;
      --depth;
    } else if (depth == 0 && std::ranges::any_of(stops, [&](auto stop) { return sees(stop); })) {
      break;
    }
    end = take().end();
    if (end - start > kMaxClauseBytes) {
      refuse(start, fmt::format("This clause is longer than the limit of {} bytes", kMaxClauseBytes));
    }
  }
  if (depth > 0) expected("a closing bracket");
  if (end == start) expected(what);
  return {std::string(text_.substr(start, end - start)), start};
}

void TokenReader::refuse(size_t offset, std::string_view problem) const {
  throw Error(ErrorKind::kInvalidInput, point_at(text_, offset, problem));
}

void TokenReader::expected(std::string_view what) const {
  if (current_.kind == Token::Kind::kUnclosed)
    refuse(current_.offset, "This quote or comment is never closed");
  if (at_end()) refuse(current_.offset, fmt::format("Expected {}, but the statement ends", what));
  const std::string_view found = current_.text.substr(0, character_start(current_.text, kExcerptReach));
  refuse(current_.offset, fmt::format("Expected {}, but found {}", what, found));
}

}  // namespace skipstone::dialect
