// The page of `skipstone report`: one HTML file that loads nothing else.
//
// All that comes from the table is JSON in one script element, which page.js puts on the page as text. A
// column whose metrics mode is "none" or "counts" gives no value, and neither do the queries' constants.
#pragma once

#include <string>
#include <vector>

#include "base/resources.h"
#include "table/table.h"
#include "workload/workload.h"

namespace skipstone::cli {

// Past these, the chart of boxes takes evenly spaced blocks, and the columns that matter most.
constexpr size_t kMaxChartBlocks = 4096;
constexpr size_t kMaxChartColumns = 64;

struct ReportRequest {
  std::string title;
  std::vector<std::string> columns;  // to chart first; may be empty
  workload::Workload workload;
  std::string workload_source;  // in words
};

std::string report_page(const table::Table& table, const ReportRequest& request, const Resources& resources);

}  // namespace skipstone::cli
