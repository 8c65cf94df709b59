// Reading options' values, and spelling them as arguments of a procedure.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "cli/command.h"

namespace skipstone::cli {

// Values of the form NAME=VALUE, given to `option`.
inline std::map<std::string, std::string> pairs_of(const std::vector<std::string>& values,
                                                   std::string_view option) {
  std::map<std::string, std::string> pairs;
  for (const std::string& value : values) {
    const size_t equals = value.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw UsageError(fmt::format("{} takes NAME=VALUE, not {}", option, quote_string(value)));
    }
    pairs[value.substr(0, equals)] = value.substr(equals + 1);
  }
  return pairs;
}

// A count given to `option`; nothing when it was left out.
inline std::optional<int64_t> number_of(const std::string& text, std::string_view option) {
  if (text.empty()) return std::nullopt;
  int64_t number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr == end && number >= 0) return number;
  throw UsageError(fmt::format("{} takes a whole number, not {}", option, quote_string(text)));
}

// CALL procedure('table', name => value, ...). Empty and false values are left out.
class Call {
 public:
  Call(std::string_view procedure, const std::vector<std::string>& positional)
      : text_(fmt::format("CALL {}({}", procedure, quoted_list(positional))) {}

  Call& add(std::string_view name, const std::string& text) {
    return text.empty() ? *this : add_sql(name, quote_string(text));
  }
  Call& add(std::string_view name, bool flag) { return flag ? add_sql(name, "true") : *this; }
  Call& add(std::string_view name, const std::vector<std::string>& list) {
    return list.empty() ? *this : add_sql(name, "[" + quoted_list(list) + "]");
  }
  Call& add(std::string_view name, const std::map<std::string, std::string>& pairs) {
    std::vector<std::string> entries;
    entries.reserve(pairs.size());
    for (const auto& [key, value] : pairs) entries.push_back(quote_string(key) + ": " + quote_string(value));
    return pairs.empty() ? *this : add_sql(name, fmt::format("MAP {{{}}}", fmt::join(entries, ", ")));
  }
  Call& add(std::string_view name, std::optional<int64_t> number) {
    return number ? add_sql(name, std::to_string(*number)) : *this;
  }
  Call& add_parameter(std::string_view name) { return add_sql(name, "?"); }
  std::string sql() const { return text_ + ")"; }

 private:
  static std::string quoted_list(std::vector<std::string> texts) {
    for (std::string& text : texts) text = quote_string(text);
    return fmt::to_string(fmt::join(texts, ", "));
  }
  Call& add_sql(std::string_view name, const std::string& value) {
    text_ += fmt::format(", {} => {}", quote_identifier(name), value);
    return *this;
  }

  std::string text_;
};

}  // namespace skipstone::cli
