// Names typed as arguments, made fit to stand in a statement.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skipstone::cli {

// The parts of a table's or a column's name, each quoted. Dots separate parts, except within double quotes.
// Nothing else is special, so `web-logs` and `order` need no quotes of their own. Throws UsageError.
std::string sql_name(std::string_view name);

// The pieces between separators that lie outside double quotes, without the blanks around them.
std::vector<std::string> split_unquoted(std::string_view text, char separator);

}  // namespace skipstone::cli
