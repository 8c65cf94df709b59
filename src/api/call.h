// A statement that calls a procedure. Its arguments stay text: they cannot run on into the rest of it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace skipstone::api {

// CALL procedure('a', 'b', name => value, ...). Empty and false values are left out.
class Call {
 public:
  Call(std::string_view procedure, const std::vector<std::string>& positional);

  Call& add(std::string_view name, const std::string& text);
  Call& add(std::string_view name, bool flag) { return flag ? add_sql(name, "true") : *this; }
  Call& add(std::string_view name, std::optional<int64_t> number);
  Call& add(std::string_view name, const std::vector<std::string>& list);
  Call& add(std::string_view name, const std::map<std::string, std::string>& pairs);
  Call& add_parameter(std::string_view name) { return add_sql(name, "?"); }
  std::string sql() const { return text_ + ")"; }

 private:
  Call& add_sql(std::string_view name, const std::string& value);

  std::string text_;
};

}  // namespace skipstone::api
