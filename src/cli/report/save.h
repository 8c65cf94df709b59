// Writing the report's page to a file, which is replaced unless it is the command's input or part of a table.
#pragma once

#include <string>

namespace skipstone::cli {

// Throws UsageError if `path` must not be replaced. `workload` is the file of queries, or empty.
void check_replaceable(const std::string& path, const std::string& workload, const std::string& warehouse);

void save_page(const std::string& path, const std::string& page);

}  // namespace skipstone::cli
