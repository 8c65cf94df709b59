// Statements and names from what users give as arguments, on the command line or in Python. Their text stays
// text: it cannot run on into the rest of the statement.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "dialect/syntax.h"

namespace skipstone::dialect {

// `a.b` is two names, and `"a.b"` one. Gives them quoted.
std::string sql_name(std::string_view name);
// At each separator outside double quotes. The pieces are trimmed.
std::vector<std::string> split_unquoted(std::string_view text, char separator);
// In parentheses. Fails unless it is a single expression or list; `what` is "a condition", say.
std::string sql_fragment(std::string_view text, std::string_view what);

// What is empty is left out.
struct OptimizeRequest {
  std::string table;
  std::string where;
  std::string sort;  // "day, id DESC"
  std::string zorder;
  std::string hilbert;
  std::string workload;  // a file
  bool recorded_workload = false;
  std::map<std::string, std::string> options;
};

Optimize optimize_request(const OptimizeRequest& request);
std::string optimize_statement(const OptimizeRequest& request);

}  // namespace skipstone::dialect
