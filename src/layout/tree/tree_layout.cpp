// A learned layout. The sample gives the top of the tree, whose leaves are the buckets; row groups and pages
// are learned in each bucket from its own rows.
#include <arrow/record_batch.h>

#include "layout/methods.h"
#include "layout/tree/tree.h"
#include "layout/tree/widen.h"

namespace skipstone::layout {
namespace {

constexpr int64_t kMinSampledInBlock = 32;
constexpr size_t kMaxWidenedQueries = 2048;

size_t borders_for(int64_t blocks) { return std::max<int64_t>(1024, 8 * blocks); }

KeyQueries likely_queries(const LayoutSpec& spec, const Sample& sample, int64_t blocks) {
  const std::vector<int> fields = spec.field_ids();
  const size_t count = std::clamp<int64_t>(32 * blocks, 256, kMaxWidenedQueries);
  const workload::Workload queries = spec.queries_for(sample);
  return {workload::merge_equal(widen(queries, fields, sample, count)), dimensions_for(queries, fields),
          sample.schema};
}

// Sends rows down the cuts above the buckets.
class Router {
 public:
  // A leaf leads to itself, so that every row can take the same number of steps.
  struct Step {
    uint32_t dimension = 0;
    Code threshold = kMaxCode;
    uint32_t left = 0;
    int32_t bucket = 0;
  };

  Router() = default;
  // The steps' thresholds are codes of `space`. A scale with just those borders is quicker to search.
  Router(std::vector<Step> steps, int depth, const Space& space, const KeyQueries& queries,
         const Sample& sample)
      : steps_(std::move(steps)), depth_(depth) {
    std::map<size_t, std::vector<Step*>> cuts;
    for (Step& step : steps_) {
      if (step.threshold != kMaxCode) cuts[step.dimension].push_back(&step);
    }
    for (const auto& [number, on_dimension] : cuts) {
      const Scale& fine = space.scales[number];
      std::vector<Key> borders;
      for (const Step* step : on_dimension) {
        if (step->threshold > 1) borders.push_back(fine.least_key(step->threshold));
      }
      const Dimension& dimension = queries.dimensions()[number];
      Scale coarse(std::move(borders),
                   !dimension.is_nullness && has_text_keys(sample.schema.find(dimension.field_id)->type));
      for (Step* step : on_dimension) {
        if (step->threshold > 1) step->threshold = coarse.code_of(fine.least_key(step->threshold));
        step->dimension = scales_.size();
      }
      scales_.emplace_back(dimension, std::move(coarse));
    }
  }

  void route(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int32_t* buckets) const {
    std::vector<Codes> columns;
    std::vector<const Code*> codes;
    codes.reserve(scales_.size());
    for (const auto& [dimension, scale] : scales_)
      codes.push_back(columns.emplace_back(scale.encode(dimension.keys_of(rows, schema))).data());
    const std::span at(buckets, rows.num_rows());
    std::ranges::fill(at, 0);
    if (steps_.empty()) return;
    for (int level = 0; level < depth_; ++level) {
      for (size_t row = 0; row < at.size(); ++row) {
        const Step& step = steps_[at[row]];
        at[row] = static_cast<int32_t>(step.left) + (codes[step.dimension][row] >= step.threshold ? 1 : 0);
      }
    }
    for (int32_t& step : at) step = steps_[step].bucket;
  }

 private:
  std::vector<Step> steps_;
  int depth_ = 0;
  std::vector<std::pair<Dimension, Scale>> scales_;
};

// How many blocks end up in the rows before `position`, counting the one that it cuts in part.
double blocks_before(const std::vector<uint32_t>& ends, uint32_t position) {
  const size_t block = std::ranges::lower_bound(ends, position) - ends.begin();
  const uint32_t begin = block == 0 ? 0 : ends[block - 1];
  return static_cast<double>(block) + static_cast<double>(position - begin) / (ends[block] - begin);
}

class TreeLayout final : public PlannedLayout {
 public:
  TreeLayout(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample, int64_t bucket_rows)
      : PlannedLayout(sizes) {
    if (!sample.rows) {
      spec_ = spec;
      return;
    }
    queries_ = likely_queries(spec, sample, sample.total_rows / sizes.page_rows);
    if (sample.total_rows <= bucket_rows) return;
    const int64_t sampled = sample.rows->num_rows();
    const int64_t row_groups = block_count(sample.total_rows, sizes.row_group_rows);
    const int64_t blocks =
        std::clamp<int64_t>(sampled / kMinSampledInBlock, 1, std::min(row_groups, kMaxBuckets / 4));
    const Space space(*queries_, *sample.rows, sample.schema, borders_for(blocks));
    Tree tree(space, *queries_);
    tree.subdivide(sampled / blocks, blocks);
    const auto sampled_in_bucket = static_cast<int64_t>(Int128{bucket_rows} * sampled / sample.total_rows);
    make_buckets(tree, std::max(sampled_in_bucket, 2 * sampled / blocks), row_groups, space, sample);
  }

  void route(const arrow::RecordBatch& rows, const iceberg::Schema& schema, int32_t* buckets) const override {
    router_.route(rows, schema, buckets);
  }

  Arrangement arrange(const arrow::RecordBatch& rows, const iceberg::Schema& schema,
                      std::optional<int32_t> bucket) const override {
    const int64_t count = rows.num_rows();
    const std::optional<int64_t> planned = planned_row_groups(bucket);
    const int64_t row_groups = block_count(count, sizes_.row_group_rows, planned);
    const int64_t pages =
        block_count(count, sizes_.page_rows,
                    planned ? std::optional(block_count(*planned * sizes_.row_group_rows, sizes_.page_rows))
                            : std::nullopt);
    if (pages == 1 && row_groups == 1) return cut_into_blocks(RowSorter(count).sort(), sizes_, 1);

    std::optional<KeyQueries> own;
    if (!queries_) own = likely_queries(spec_, {.schema = schema, .rows = rows.Slice(0)}, pages);
    const KeyQueries& queries = own ? *own : *queries_;
    const Space space(queries, rows, schema, borders_for(pages));
    Tree tree(space, queries);
    Arrangement arrangement;
    if (row_groups > 1) tree.subdivide(sizes_.row_group_rows, row_groups);
    arrangement.row_group_ends = tree.block_ends();
    if (sizes_.page_rows < sizes_.row_group_rows) tree.subdivide(sizes_.page_rows, pages);
    arrangement.page_ends = tree.block_ends();
    arrangement.order = tree.order();
    restore_order_in_pages(arrangement);
    return arrangement;
  }

 private:
  // Buckets are the largest subtrees of at most `max_sampled` rows, numbered in the tree's order.
  void make_buckets(const Tree& tree, int64_t max_sampled, int64_t row_groups, const Space& space,
                    const Sample& sample) {
    struct Visit {
      uint32_t node = 0;
      uint32_t step = 0;
      int depth = 0;
      int border_depth = 0;
    };
    std::vector<Router::Step> steps(1);
    std::vector<double> claims;
    int depth = 0;
    for (std::vector<Visit> visits(1); !visits.empty();) {
      const Visit visit = visits.back();
      visits.pop_back();
      const TreeNode& node = tree.nodes()[visit.node];
      if (!node.cut || node.end - node.begin <= max_sampled) {
        steps[visit.step] = {.left = visit.step, .bucket = static_cast<int32_t>(plans_.size())};
        plans_.push_back({.border_depth = visit.border_depth});
        claims.push_back(blocks_before(tree.block_ends(), node.end) -
                         blocks_before(tree.block_ends(), node.begin));
        depth = std::max(depth, visit.depth);
        continue;
      }
      const auto left = static_cast<uint32_t>(steps.size());
      steps[visit.step] = {static_cast<uint32_t>(node.cut->dimension), node.cut->threshold, left};
      steps.resize(left + 2);
      const uint32_t first = tree.nodes()[node.left].begin == node.begin ? 0 : 1;
      visits.push_back({node.left + 1 - first, left + 1 - first, visit.depth + 1, visit.depth});
      visits.push_back({node.left + first, left + first, visit.depth + 1, visit.border_depth});
    }
    share_row_groups(claims, row_groups, plans_);
    router_ = Router(std::move(steps), depth, space, *queries_, sample);
  }

  LayoutSpec spec_;  // only without a sample
  std::optional<KeyQueries> queries_;
  Router router_;
};

}  // namespace

std::shared_ptr<const Layout> fit_tree(const LayoutSpec& spec, BlockSizes sizes, const Sample& sample,
                                       int64_t bucket_rows) {
  return std::make_shared<TreeLayout>(spec, sizes, sample, bucket_rows);
}

}  // namespace skipstone::layout
