// Finding the statements in SQL text. A semicolon inside a string, a quoted name or a comment ends nothing.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace skipstone {

// Each statement without its semicolon and the blanks and comments before it. Empty ones are left out.
std::vector<std::string> split_statements(std::string_view script);

// Whether the last statement, if any, has its semicolon: a shell asks for more lines until it has.
bool is_complete_script(std::string_view script);

}  // namespace skipstone
