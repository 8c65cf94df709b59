#include "api/call.h"

#include <fmt/ranges.h>

#include "base/text.h"

namespace skipstone::api {
namespace {

std::string quoted_list(std::vector<std::string> texts) {
  for (std::string& text : texts) text = quote_string(text);
  return fmt::to_string(fmt::join(texts, ", "));
}

}  // namespace

Call::Call(std::string_view procedure, const std::vector<std::string>& positional)
    : text_(fmt::format("CALL {}({}", procedure, quoted_list(positional))) {}

Call& Call::add(std::string_view name, const std::string& text) {
  return text.empty() ? *this : add_sql(name, quote_string(text));
}

Call& Call::add(std::string_view name, std::optional<int64_t> number) {
  return number ? add_sql(name, std::to_string(*number)) : *this;
}

Call& Call::add(std::string_view name, const std::vector<std::string>& list) {
  return list.empty() ? *this : add_sql(name, "[" + quoted_list(list) + "]");
}

Call& Call::add(std::string_view name, const std::map<std::string, std::string>& pairs) {
  std::vector<std::string> entries;
  entries.reserve(pairs.size());
  for (const auto& [key, value] : pairs) entries.push_back(quote_string(key) + ": " + quote_string(value));
  return pairs.empty() ? *this : add_sql(name, fmt::format("MAP {{{}}}", fmt::join(entries, ", ")));
}

Call& Call::add_sql(std::string_view name, const std::string& value) {
  text_ += fmt::format(", {} => {}", quote_identifier(name), value);
  return *this;
}

}  // namespace skipstone::api
