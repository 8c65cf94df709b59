// Statements and names from the fields of the public API's requests. Their text stays
// text: it cannot run on into the rest of the statement.
#pragma once

#include <string>
#include <string_view>

#include "dialect/syntax.h"
#include "skipstone/layout.h"

namespace skipstone::dialect {

// `a.b` is two names, and `"a.b"` one. Gives them quoted.
std::string sql_name(std::string_view name);
// In parentheses. Fails unless it is a single expression or list; `what` is "a condition", say.
std::string sql_fragment(std::string_view text, std::string_view what);

Optimize optimize_request(const OptimizeRequest& request);

}  // namespace skipstone::dialect
