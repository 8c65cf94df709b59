#include "dialect/passwords.h"

#include <vector>

#include "base/text.h"

namespace skipstone::dialect {
namespace {

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kMask = "***";

// Each with the mark before it: ":secret" or "=secret". An unescaped @ counts as part of it.
std::vector<std::string_view> find_passwords(std::string_view input) {
  std::vector<std::string_view> found;
  for (size_t at = input.find("://"); at != kNone; at = input.find("://")) {
    input.remove_prefix(at + 3);
    size_t end = input.find_first_of(" \t\r\n'");
    while (end != kNone && input.substr(end, 2) == "''") end = input.find_first_of(" \t\r\n'", end + 2);
    const std::string_view url = input.substr(0, end);
    input.remove_prefix(url.size());
    const size_t colon = url.find(':');
    if (const size_t host = url.rfind('@'); host != kNone && colon < host)
      found.push_back(url.substr(colon, host - colon));
    if (const size_t option = url.find("password="); option != kNone) {
      const std::string_view rest = url.substr(url.find('=', option));
      found.push_back(rest.substr(0, rest.find('&')));
    }
  }
  std::erase_if(found, [](std::string_view password) { return password.size() == 1; });
  return found;
}

}  // namespace

std::string hide_passwords(std::string text, std::string_view input) {
  for (const std::string_view password : find_passwords(input)) {
    replace_all(text, password, password.front() + std::string(kMask));
  }
  return text;
}

bool has_password(std::string_view input) { return !find_passwords(input).empty(); }

}  // namespace skipstone::dialect
