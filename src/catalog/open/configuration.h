// Which catalog a user means, by PyIceberg's rules.
//
// A named catalog's properties come from the first .pyiceberg.yaml in $PYICEBERG_HOME, the home folder and
// the current one; then from PYICEBERG_CATALOG__<NAME>__<KEY> variables; then from the caller. Later ones
// win.
#pragma once

#include "catalog/catalog.h"
#include "skipstone/options.h"

namespace skipstone::catalog {

struct OpenedCatalog {
  std::shared_ptr<Catalog> catalog;
  std::string local_folder;  // absolute; for what this machine keeps beside the tables
};

// Contacts nothing yet. A null storage means the one that the properties describe.
OpenedCatalog open_catalog(const Options& options, std::shared_ptr<io::Storage> storage);

}  // namespace skipstone::catalog
