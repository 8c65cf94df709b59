// The property that marks a table of a copied warehouse.
#pragma once

#include <string_view>

namespace skipstone::catalog {

// It takes the place of the UUID in file names, since the original may have that too. A purge of such a table
// keeps its adopted files, which the original may name.
constexpr std::string_view kCopyIdProperty = "skipstone.copy-id";

}  // namespace skipstone::catalog
