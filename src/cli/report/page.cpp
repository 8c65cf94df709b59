#include "cli/report/page.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "advisor/clustering.h"
#include "base/error.h"
#include "iceberg/types/single_value.h"
#include "io/location.h"
#include "table/manifest_index.h"

namespace skipstone::cli {
namespace {

using Json = nlohmann::json;
using advisor::Survey;
using advisor::TableBlocks;

#pragma clang diagnostic ignored "-Wc23-extensions"
// clang-format off
constexpr char kMarkup[] = {
#embed "page.html" suffix(, 0)
};
constexpr char kStyle[] = {
#embed "page.css" suffix(, 0)
};
constexpr char kScript[] = {
#embed "page.js" suffix(, 0)
};
// clang-format on

constexpr size_t kMaxLabelBytes = 64;

std::vector<size_t> charted_blocks(const TableBlocks& blocks) {
  std::vector<size_t> chosen(std::min(blocks.rows.size(), kMaxChartBlocks));
  for (size_t i = 0; i < chosen.size(); ++i) chosen[i] = i * blocks.rows.size() / chosen.size();
  return chosen;
}

std::string label_of(const Value& value, const iceberg::Type& type) {
  const std::string text = iceberg::format_value(value, type);
  return text.size() <= kMaxLabelBytes ? text : text.substr(0, kMaxLabelBytes) + "…";
}

// Where each value lies between the first, at 0, and the last, at 1. Null when they have no such scale.
Json linear_positions(const std::vector<Value>& values) {
  const auto number = [](const Value& value) -> long double {
    if (value.kind() == Value::Kind::kInteger) return value.as_integer();
    return value.kind() == Value::Kind::kReal ? value.as_real()
                                              : static_cast<long double>(value.as_decimal());
  };
  if (values.size() < 2 || values[0].kind() == Value::Kind::kBytes) return nullptr;
  const long double span = number(values.back()) - number(values[0]);
  if (!std::isfinite(span) || span == 0) return nullptr;
  Json positions;
  for (const Value& value : values) {
    positions.push_back(std::round(static_cast<double>((number(value) - number(values[0])) / span) * 1e5) /
                        1e5);
  }
  return positions;
}

// The distinct bounds in order, and each block's as positions among them: null when unknown. A block with no
// range has no pair.
Json axis_of(const TableBlocks& blocks, const iceberg::Field& field) {
  std::vector<prune::ColumnSummary> summaries;
  std::vector<Value> bounds;
  for (const size_t block : charted_blocks(blocks)) {
    const prune::ColumnSummary& summary = summaries.emplace_back(blocks.stats.column(field.id)->at(block));
    if (!summary.min.is_null()) bounds.push_back(summary.min);
    if (!summary.max.is_null()) bounds.push_back(summary.max);
  }
  std::ranges::sort(bounds);
  bounds.erase(std::unique(bounds.begin(), bounds.end()), bounds.end());
  const auto rank_of = [&](const Value& bound) {
    return bound.is_null() ? Json() : Json(std::ranges::lower_bound(bounds, bound) - bounds.begin());
  };
  Json axis = {{"labels", Json::array()}, {"linear", linear_positions(bounds)}, {"ranges", Json::array()}};
  for (const Value& bound : bounds) axis["labels"].push_back(label_of(bound, field.type));
  for (const prune::ColumnSummary& summary : summaries) {
    axis["ranges"].push_back(
        advisor::has_range(summary) ? Json::array({rank_of(summary.min), rank_of(summary.max)}) : Json());
  }
  return axis;
}

Json level_of(const Survey& survey, const TableBlocks& blocks,
              const std::vector<const iceberg::Field*>& charted) {
  Json level = {{"count", blocks.rows.size()}, {"blocks", Json::array()}, {"axes", Json::array()}};
  for (const size_t block : charted_blocks(blocks)) {
    // Not the folder, whose name holds partition values.
    const std::string_view name = io::file_name_of(survey.tasks[blocks.files[block]].file().path);
    level["blocks"].push_back({{"rows", blocks.rows[block]}, {"file", name}});
  }
  for (const iceberg::Field* field : charted) level["axes"].push_back(axis_of(blocks, *field));
  return level;
}

// Counts of files by the power of two that their size is below.
Json file_sizes_of(const Survey& survey) {
  std::vector<int64_t> sizes;
  std::vector<int64_t> counts(64);
  for (const table::FileTask& task : survey.tasks) {
    sizes.push_back(task.file().file_size);
    ++counts[std::bit_width(static_cast<uint64_t>(sizes.back()))];
  }
  if (sizes.empty()) return nullptr;
  std::ranges::sort(sizes);
  return {{"total", std::reduce(sizes.begin(), sizes.end())},
          {"smallest", sizes.front()},
          {"median", sizes[sizes.size() / 2]},
          {"largest", sizes.back()},
          {"counts", counts}};
}

class Report {
 public:
  Report(const table::Table& table, const ReportRequest& request, const Resources& resources)
      : table_(table),
        schema_(table.schema()),
        request_(request),
        resources_(resources),
        skippable_(workload::skippable_fields(schema_, table.metadata().properties)),
        requested_(requested_fields()),
        workload_(workload::usable_part(request.workload, schema_, skippable_)),
        layout_(layout::LayoutSpec::from_text(table.property(layout::kLayoutProperty), schema_)),
        survey_(advisor::survey_table(table, resources)) {}

  Json to_json() const {
    const iceberg::Snapshot* snapshot = table_.current_snapshot();
    const std::vector<const iceberg::Field*> charted = charted_fields();
    Json names = Json::array();
    for (const iceberg::Field* field : charted) names.push_back(schema_.name_of(field->id));
    Json partitioning = Json::array();
    for (const iceberg::PartitionField& field : table_.metadata().spec().fields) {
      if (field.transform.kind != iceberg::TransformKind::kVoid) partitioning.push_back(field.name);
    }
    return {{"title", request_.title},
            {"version", SKIPSTONE_VERSION},
            // As text, since JavaScript would round it.
            {"snapshot", snapshot != nullptr ? Json(std::to_string(snapshot->snapshot_id)) : Json()},
            {"committedMs", snapshot != nullptr ? Json(snapshot->timestamp_ms) : Json()},
            {"layout", layout_ ? Json(layout_->describe(schema_)) : Json()},
            {"partitioning", partitioning},
            {"rows", std::reduce(survey_.files.rows.begin(), survey_.files.rows.end())},
            {"fileSizes", file_sizes_of(survey_)},
            {"columns", columns()},
            {"charted", names},
            {"files", level_of(survey_, survey_.files, charted)},
            {"rowGroups", level_of(survey_, survey_.row_groups, charted)},
            {"workloadSource", request_.workload_source},
            {"shapes", shapes()}};
  }

 private:
  bool is_skippable(int field_id) const { return std::ranges::binary_search(skippable_, field_id); }

  std::vector<int> requested_fields() const {
    if (request_.columns.empty()) return {};
    std::vector<int> field_ids;
    for (const auto& column :
         layout::LayoutSpec::by_columns(layout::Method::kSort, request_.columns, schema_).columns) {
      if (!is_skippable(column.source_id)) {
        fail(ErrorKind::kInvalidInput,
             "The column {} cannot be charted: its metrics mode keeps its values out of reports",
             schema_.name_of(column.source_id));
      }
      field_ids.push_back(column.source_id);
    }
    return field_ids;
  }

  // Those asked for, those that queries and the layout use, and then the best clustered.
  std::vector<const iceberg::Field*> charted_fields() const {
    std::vector<int> ranked = requested_;
    std::ranges::copy(workload::filtered_fields(workload_), std::back_inserter(ranked));
    if (layout_)
      std::ranges::transform(layout_->columns, std::back_inserter(ranked), &iceberg::SortField::source_id);
    std::multimap<double, int> by_depth;
    for (const int id : skippable_) {
      by_depth.emplace(advisor::overlap_depth(*survey_.row_groups.stats.column(id)).value_or(HUGE_VAL), id);
    }
    for (const auto& [depth, id] : by_depth) ranked.push_back(id);
    std::vector<const iceberg::Field*> fields;
    for (const int id : ranked) {
      if (fields.size() == kMaxChartColumns) break;
      const iceberg::Field* field = schema_.find(id);
      if (is_skippable(id) && std::ranges::find(fields, field) == fields.end()) fields.push_back(field);
    }
    return fields;
  }

  Json columns() const {
    Json columns = Json::array();
    for (const iceberg::Field* field : schema_.scalar_fields()) {
      const auto depth_in = [&](const TableBlocks& blocks) {
        const std::optional<double> depth = advisor::overlap_depth(*blocks.stats.column(field->id));
        return depth && is_skippable(field->id) ? Json(*depth) : Json();
      };
      int64_t bytes = 0;
      for (const table::FileTask& task : survey_.tasks)
        bytes += table::column_size(task, field->id).value_or(0);
      columns.push_back({{"name", schema_.name_of(field->id)},
                         {"type", field->type.to_string()},
                         {"bytes", bytes},
                         {"withheld", !is_skippable(field->id)},
                         {"fileDepth", depth_in(survey_.files)},
                         {"rowGroupDepth", depth_in(survey_.row_groups)}});
    }
    return columns;
  }

  // For each shape, its queries' weight, and the mean shares of rows that they read.
  Json shapes() const {
    const std::vector<advisor::SharesRead> shares =
        advisor::measure_shares(table_, survey_, workload_, resources_);
    std::map<std::string, std::array<double, 4>> sums;
    for (size_t i = 0; i < workload_.size(); ++i) {
      const auto& [filter, weight] = workload_[i];
      const bool unfiltered = filter.kind == prune::Predicate::Kind::kTrue;
      std::array<double, 4>& sum =
          sums[unfiltered ? "(no filter that statistics can use)" : workload::shape_of(filter, schema_)];
      sum[0] += weight;
      sum[1] += weight * shares[i].by_files;
      sum[2] += weight * shares[i].by_row_groups;
      sum[3] += weight * shares[i].by_pages;
    }
    Json shapes = Json::array();
    for (const auto& [text, sum] : sums) {
      shapes.push_back({{"text", text},
                        {"weight", sum[0]},
                        {"files", sum[1] / sum[0]},
                        {"rowGroups", sum[2] / sum[0]},
                        {"pages", sum[3] / sum[0]}});
    }
    return shapes;
  }

  const table::Table& table_;
  const iceberg::Schema& schema_;
  const ReportRequest& request_;
  const Resources& resources_;
  std::vector<int> skippable_;
  std::vector<int> requested_;
  workload::Workload workload_;
  std::optional<layout::LayoutSpec> layout_;
  Survey survey_;
};

// Without "<", no text can end the script element or open a comment in it.
std::string script_data(const Json& json) {
  std::string data;
  for (const char c : json.dump(-1, ' ', true, Json::error_handler_t::replace)) {
    data += c == '<' ? "\\u003c" : std::string_view(&c, 1);
  }
  return data;
}

}  // namespace

std::string report_page(const table::Table& table, const ReportRequest& request, const Resources& resources) {
  const std::string data = script_data(Report(table, request, resources).to_json());
  return fmt::format(fmt::runtime(kMarkup), fmt::arg("style", kStyle), fmt::arg("data", data),
                     fmt::arg("script", kScript));
}

}  // namespace skipstone::cli
