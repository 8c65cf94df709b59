#include "stats/formula.h"

#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::stats {
namespace {

using Kind = FormulaColumn::Kind;
using Term = Formula::Term;

constexpr int kMaxNesting = 32;
constexpr size_t kMaxFormulaBytes = size_t{64} << 10;
constexpr size_t kMaxPairs = size_t{1} << 18;

// In the order of first mention. a:b and b:a are one term.
class Terms {
 public:
  const std::vector<Term>& list() const { return list_; }

  void add(const Term& term) {
    if (keys_.insert(key_of(term)).second) list_.push_back(term);
  }
  void add(const Terms& more) {
    for (const Term& term : more.list_) add(term);
  }
  void remove(const Terms& gone) {
    std::erase_if(list_, [&](const Term& term) { return gone.keys_.contains(key_of(term)); });
    for (const Term& key : gone.keys_) keys_.erase(key);
  }

 private:
  static Term key_of(Term term) {
    std::ranges::sort(term);
    return term;
  }

  std::vector<Term> list_;
  std::set<Term> keys_;
};

bool is_name_part(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '.' || c >= 0x80; }

class Parser {
 public:
  Parser(std::string_view text, const std::vector<FormulaColumn>& columns) : text_(text), columns_(columns) {}

  Formula parse() && {
    if (!take('~')) {
      formula_.label = column();
      if (!take('~')) refuse(at_, "Expected ~ after the label");
    }
    const size_t start = at_;
    formula_.terms = sum(0).list();
    if (peek() != '\0' || at_ < text_.size()) refuse(at_, "Expected +, -, :, * or ^");
    if (formula_.terms.empty()) refuse(start, "The formula leaves no feature");
    return std::move(formula_);
  }

 private:
  [[noreturn]] void refuse(size_t at, const std::string& cause) const {
    std::string line(text_);
    std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, ' ');
    const auto letters =
        std::ranges::count_if(text_.substr(0, at), [](char c) { return (c & 0xC0) != 0x80; });
    fail(ErrorKind::kInvalidInput, "{}\n\n{}\n{}^", cause, line, std::string(letters, ' '));
  }

  char peek() {
    while (at_ < text_.size() && std::isspace(static_cast<unsigned char>(text_[at_])) != 0) ++at_;
    return at_ < text_.size() ? text_[at_] : '\0';
  }
  bool take(char mark) {
    const bool is_next = peek() == mark;
    at_ += is_next ? 1 : 0;
    return is_next;
  }
  std::string_view next_word() {
    peek();
    const std::string_view rest = text_.substr(at_);
    return rest.substr(0, std::ranges::find_if_not(rest, is_name_part) - rest.begin());
  }

  std::string name() {
    const char quote = peek();
    if (quote != '`' && quote != '"') {
      const std::string_view word = next_word();
      if (word.empty()) refuse(at_, "Expected a column");
      at_ += word.size();
      return std::string(word);
    }
    std::string unquoted;
    for (const size_t start = at_;; unquoted += quote) {
      const size_t end = text_.find(quote, at_ + 1);
      if (end == std::string_view::npos) refuse(start, "This quote is never closed");
      unquoted += text_.substr(at_ + 1, end - at_ - 1);
      at_ = end + 1;
      if (at_ == text_.size() || text_[at_] != quote) return unquoted;
    }
  }

  size_t column() {
    peek();
    const size_t start = at_;
    const std::string wanted = name();
    if (peek() == '(') refuse(start, "A formula cannot call a function. Add the value as a column first");
    auto found = std::ranges::find(columns_, wanted, &FormulaColumn::name);
    if (found == columns_.end())
      found = std::ranges::find_if(
          columns_, [&](const auto& column) { return equals_ignoring_case(column.name, wanted); });
    if (found == columns_.end()) refuse(start, "There is no column " + wanted);
    if (found->kind == Kind::kOther)
      refuse(start, fmt::format("The column {} is no number, boolean or text", wanted));
    return found - columns_.begin();
  }

  Terms atom(int depth) {
    Terms terms;
    if (take('(')) {
      if (depth == kMaxNesting) refuse(at_ - 1, fmt::format("Parentheses nest at most {} deep", kMaxNesting));
      terms = sum(depth + 1);
      if (!take(')')) refuse(at_, "Expected )");
    } else if (next_word() == ".") {
      ++at_;
      for (size_t i = 0; i < columns_.size(); ++i) {
        if (i != formula_.label && columns_[i].kind != Kind::kOther) terms.add(Term{i});
      }
    } else {
      terms.add(Term{column()});
    }
    return terms;
  }

  Terms interact(const Terms& left, const Terms& right) {
    pairs_ += left.list().size() * right.list().size();
    if (pairs_ > kMaxPairs) refuse(at_, fmt::format("The formula pairs over {} terms", kMaxPairs));
    Terms terms;
    for (const Term& one : left.list()) {
      for (const Term& other : right.list()) {
        Term both = one;
        std::ranges::copy_if(other, std::back_inserter(both),
                             [&](size_t column) { return std::ranges::count(one, column) == 0; });
        terms.add(both);
      }
    }
    return terms;
  }

  Terms cross(const Terms& left, const Terms& right) {
    Terms terms = left;
    terms.add(right);
    terms.add(interact(left, right));
    return terms;
  }

  Terms power(int depth) {
    Terms base = atom(depth);
    if (!take('^')) return base;
    const std::string_view word = next_word();
    size_t degree = 0;
    if (std::from_chars(word.begin(), word.end(), degree).ptr != word.end() || degree == 0)
      refuse(at_, "Expected a whole number from 1 after ^");
    at_ += word.size();
    Terms terms = base;
    for (size_t reached = 1; reached < std::min(degree, base.list().size()); ++reached)
      terms = cross(terms, base);
    return terms;
  }

  Terms interaction(int depth) {
    Terms terms = power(depth);
    while (take(':')) terms = interact(terms, power(depth));
    return terms;
  }

  Terms product(int depth) {
    Terms terms = interaction(depth);
    while (take('*')) terms = cross(terms, interaction(depth));
    return terms;
  }

  Terms sum(int depth) {
    Terms terms;
    for (bool removes = take('-');;) {
      if (const std::string_view word = next_word(); word == "0" || word == "1") {
        ++at_;
        formula_.has_intercept = (word == "1") != removes;
      } else if (removes) {
        terms.remove(product(depth));
      } else {
        terms.add(product(depth));
      }
      removes = take('-');
      if (!removes && !take('+')) return terms;
    }
  }

  std::string_view text_;
  const std::vector<FormulaColumn>& columns_;
  size_t at_ = 0;
  size_t pairs_ = 0;
  Formula formula_;
};

}  // namespace

std::vector<size_t> Formula::feature_columns() const {
  std::set<size_t> used;
  for (const Term& term : terms) used.insert(term.begin(), term.end());
  return {used.begin(), used.end()};
}

Formula parse_formula(std::string_view text, const std::vector<FormulaColumn>& columns) {
  if (text.size() > kMaxFormulaBytes)
    fail(ErrorKind::kInvalidInput, "A formula is at most {} long", format_byte_size(kMaxFormulaBytes));
  return Parser(text, columns).parse();
}

Levels levels_by_frequency(const std::map<std::string, int64_t>& counts) {
  const auto values = std::views::keys(counts);
  Levels levels(values.begin(), values.end());
  std::ranges::stable_sort(levels, std::greater(),
                           [&](const std::string& level) { return counts.at(level); });
  return levels;
}

Encoding encode(const Formula& formula, const std::vector<FormulaColumn>& columns,
                const std::map<size_t, Levels>& levels, bool keeps_unknown) {
  Encoding encoding;
  // Without an intercept, the first text that stands alone keeps all its levels.
  bool drops_last = formula.has_intercept;
  for (const Term& term : formula.terms) {
    EncodedTerm& encoded = encoding.terms.emplace_back(encoding.names.size());
    std::vector<std::string> names{""};
    for (const size_t column : term) {
      const std::string start = (column == term.front() ? "" : ":") + columns[column].name;
      Levels endings{""};
      if (columns[column].kind == Kind::kText) {
        endings = levels.at(column);
        if (keeps_unknown) endings.emplace_back("__unknown");
        if (term.size() == 1 && std::exchange(drops_last, true) && !endings.empty()) endings.pop_back();
        for (std::string& ending : endings) ending.insert(0, "_");
        for (auto& [earlier, stride] : encoded.texts) stride *= endings.size();
        encoded.texts.emplace_back(column, 1);
      } else {
        encoded.numbers.push_back(column);
      }
      if (encoded.first + names.size() * endings.size() > kMaxFeatures) {
        fail(ErrorKind::kInvalidInput, "The formula makes over {} features, by the time it reaches {}",
             kMaxFeatures, columns[column].name);
      }
      for (const std::string& name : std::exchange(names, {})) {
        for (const std::string& ending : endings) names.push_back(fmt::format("{}{}{}", name, start, ending));
      }
    }
    encoded.width = names.size();
    std::ranges::move(names, std::back_inserter(encoding.names));
  }
  return encoding;
}

}  // namespace skipstone::stats
