#include <arrow/record_batch.h>

#include <cmath>
#include <numeric>

#include "advisor/choose.h"
#include "base/resources.h"
#include "layout/methods.h"
#include "layout/tree/space.h"

namespace skipstone::advisor {
namespace {

// The bounds of fewer sampled rows than this say too little of their block's.
constexpr double kMinBlockRows = 64;
constexpr int64_t kCoarserBy = 8;
constexpr size_t kFolds = 4;

std::vector<int> most_filtered(const workload::Workload& workload, const iceberg::Schema& sampled) {
  std::vector<int> fields = workload::filtered_fields(workload);
  std::erase_if(fields, [&](int field_id) { return sampled.find(field_id) == nullptr; });
  fields.resize(std::min(fields.size(), layout::kMaxTreeColumns));
  return fields;
}

class Predictor {
 public:
  Predictor(const layout::LayoutSpec& spec, const workload::Workload& workload, const layout::Sample& sample)
      : spec_(spec),
        sample_(sample),
        queries_(workload, layout::dimensions_for(workload, most_filtered(workload, sample.schema)),
                 sample.schema),
        space_(queries_, *sample.rows, sample.schema, 0),
        coded_(queries_.encode(space_.scales)) {}

  // Sizes are in sampled rows.
  layout::Arrangement arrange(double row_group_rows, double page_rows) const {
    const layout::BlockSizes sizes{std::llround(std::max(row_group_rows, kMinBlockRows)),
                                   std::llround(std::max(page_rows, kMinBlockRows))};
    return layout::Layout::fit(spec_, sizes, {.schema = sample_.schema}, sample_.rows->num_rows())
        ->arrange(*sample_.rows, sample_.schema);
  }

  double share_read(std::span<const uint32_t> order, std::span<const uint32_t> ends) const {
    return queries_.share_read(
        layout::weights_meeting(coded_, space_.boxes(order, ends), space_.scales.size()), ends);
  }

  // What is read beyond the matching rows falls as a power of the block size.
  std::function<double(double)> extrapolation() const {
    const layout::Arrangement arranged = arrange(kMinBlockRows * kCoarserBy, kMinBlockRows);
    const std::vector<uint32_t> rows = layout::spread_positions(arranged.order.size(), kRowsToChooseOn);
    std::vector<uint32_t> ends(rows.size());
    std::iota(ends.begin(), ends.end(), 1);
    const double fine = share_read(arranged.order, arranged.page_ends);
    const double matching = std::min(share_read(rows, ends), fine);
    const double coarse = share_read(arranged.order, arranged.row_group_ends);
    const double power =
        fine > matching ? std::log((coarse - matching) / (fine - matching)) / std::log(kCoarserBy) : 0;
    return [=](double block_rows) {
      return matching + (fine - matching) * std::pow(block_rows / kMinBlockRows, power);
    };
  }

 private:
  const layout::LayoutSpec& spec_;
  const layout::Sample& sample_;
  layout::KeyQueries queries_;
  layout::Space space_;
  layout::CodeQueries coded_;
};

std::vector<uint32_t> file_ends(const std::vector<uint32_t>& row_group_ends, double file_rows) {
  const double rows = row_group_ends.back();
  const double even_rows = rows / std::ceil(rows / file_rows);
  std::vector<uint32_t> ends;
  for (const uint32_t end : row_group_ends) {
    if (end == row_group_ends.back() || end >= even_rows * static_cast<double>(ends.size() + 1))
      ends.push_back(end);
  }
  return ends;
}

SharesRead predict_once(const layout::LayoutSpec& spec, const workload::Workload& workload,
                        const layout::Sample& even, layout::BlockSizes sizes, int64_t file_rows) {
  const double scale = static_cast<double>(even.rows->num_rows()) / static_cast<double>(even.total_rows);
  const double row_group_rows = scale * static_cast<double>(sizes.row_group_rows);
  const double page_rows = scale * static_cast<double>(sizes.page_rows);
  const double sampled_in_file = scale * static_cast<double>(file_rows);

  const Predictor predictor(spec, workload, even);
  const layout::Arrangement arranged = predictor.arrange(row_group_rows, page_rows);
  SharesRead shares{predictor.share_read(arranged.order, file_ends(arranged.row_group_ends, sampled_in_file)),
                    predictor.share_read(arranged.order, arranged.row_group_ends),
                    predictor.share_read(arranged.order, arranged.page_ends)};
  if (page_rows < kMinBlockRows) {
    const auto share_at = predictor.extrapolation();
    if (sampled_in_file < kMinBlockRows) shares.by_files = share_at(sampled_in_file);
    if (row_group_rows < kMinBlockRows)
      shares.by_row_groups = std::min(shares.by_files, share_at(row_group_rows));
    shares.by_pages = std::min(shares.by_row_groups, share_at(page_rows));
  }
  return shares;
}

// The queries of each shape, dealt out in turn.
std::vector<workload::Workload> deal(workload::Workload workload, size_t hands) {
  std::ranges::stable_sort(workload, {},
                           [](const workload::Query& query) { return query.filter.field_ids(); });
  std::vector<workload::Workload> dealt(std::min(hands, workload.size()));
  for (size_t i = 0; i < workload.size(); ++i) dealt[i % hands].push_back(std::move(workload[i]));
  return dealt;
}

// A query that was asked once stands for others that the tree has never seen. One that recurs does not.
layout::LayoutSpec without_single_queries(const layout::LayoutSpec& spec,
                                          const workload::Workload& held_out) {
  layout::LayoutSpec blind = spec;
  std::erase_if(blind.workload, [&](const workload::Query& query) {
    return query.weight < 1.5 &&
           std::ranges::find(held_out, query.filter, &workload::Query::filter) != held_out.end();
  });
  return blind.field_ids() == spec.field_ids() ? blind : spec;
}

}  // namespace

int64_t rows_to_predict_on(layout::BlockSizes sizes, int64_t total_rows) {
  return std::min(total_rows, std::clamp<int64_t>(256 * (total_rows / sizes.page_rows), 262144, 1048576));
}

SharesRead predict(const layout::LayoutSpec& spec, const workload::Workload& workload,
                   const layout::Sample& sample, layout::BlockSizes sizes, int64_t file_rows,
                   const Workers& workers) {
  const layout::Sample even = layout::evenly_weighted(sample);
  if (!even.rows || workload.empty()) return {};
  const std::vector<workload::Workload> folds =
      deal(workload, spec.method == layout::Method::kLearned ? kFolds : 1);
  std::vector<SharesRead> shares(folds.size());
  parallel_for(workers, folds.size(), [&](size_t i) {
    shares[i] = predict_once(without_single_queries(spec, folds[i]), folds[i], even, sizes, file_rows);
  });
  SharesRead mean{0, 0, 0};
  for (size_t i = 0; i < folds.size(); ++i)
    mean.add(shares[i], workload::total_weight(folds[i]) / workload::total_weight(workload));
  return mean;
}

}  // namespace skipstone::advisor
