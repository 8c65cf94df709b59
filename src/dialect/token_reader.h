// Reads one statement from left to right. What does not fit fails with a message that points at the place.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "dialect/lexer.h"
#include "dialect/syntax.h"

namespace skipstone::dialect {

// Cheap to copy, which is how to look ahead.
class TokenReader {
 public:
  explicit TokenReader(std::string_view text) : text_(text), lexer_(text), current_(lexer_.next()) {}

  const Token& peek() const { return current_; }
  bool at_end() const { return current_.kind == Token::Kind::kEnd || current_.is(";"); }
  Token take();

  // `words` are keywords or symbols with spaces between. Either all of them are taken, or none.
  bool accept(std::string_view words);
  bool sees(std::string_view words) const { return TokenReader(*this).accept(words); }
  void expect(std::string_view words);
  void expect_end(std::string_view expected = "the end of the statement");

  Name name(std::string_view what);
  std::optional<Name> try_name();
  // "(item, item)"
  void list(const std::function<void()>& read_item);
  // The text up to the first of `stops` outside brackets, or to a closing bracket or the end. Never empty.
  Fragment fragment(std::string_view what, std::initializer_list<std::string_view> stops = {});

  [[noreturn]] void refuse(size_t offset, std::string_view problem) const;
  [[noreturn]] void expected(std::string_view what) const;

 private:
  std::string_view text_;
  Lexer lexer_;
  Token current_;
};

}  // namespace skipstone::dialect
