// The page of `skipstone report`: one HTML file that loads nothing else. All that comes from the table is
// JSON in one script element, which page.js puts on the page as text.
#pragma once

#include <string>

#include "skipstone/report.h"

namespace skipstone::cli {

std::string report_page(const ClusteringReport& report);

}  // namespace skipstone::cli
