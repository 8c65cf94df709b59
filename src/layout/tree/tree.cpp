#include "layout/tree/tree.h"

#include <cmath>
#include <limits>
#include <numeric>

namespace skipstone::layout {
namespace {

// Picks the runs of leaves that become blocks: those that cost least when each block also has a price.
class LeafJoiner {
 public:
  explicit LeafJoiner(int64_t size) : size_(size) {}

  // Leaves from different calls are never joined. `ends` count from `begin`.
  void add(uint32_t begin, const std::vector<uint32_t>& ends, const std::vector<Box>& leaves,
           const CodeQueries& queries, size_t dimensions) {
    const size_t first_run = runs_.size();
    for (size_t last = 0; last < ends.size(); ++last) {
      Box box;
      for (size_t length = 1; length <= std::min(last + 1, kMaxRunLeaves); ++length) {
        const uint32_t rows = ends[last] - (length > last ? 0 : ends[last - length]);
        if (length > 1 && rows > 2 * size_) break;
        box.add(leaves[last + 1 - length]);
        boxes_.push_back(box);
        runs_.push_back({leaves_ + last + 1 - length, leaves_ + last + 1, begin + ends[last], rows});
      }
    }
    leaves_ += ends.size();
    const std::vector<uint16_t> weights =
        weights_meeting(queries, std::span(boxes_).subspan(first_run), dimensions);
    for (size_t i = first_run; i < runs_.size(); ++i) {
      const double size = runs_[i].rows / static_cast<double>(size_);
      // The small terms favour even sizes and break ties, without which the price could not steer the count.
      runs_[i].cost = size * weights[i - first_run] +
                      size * size * (1 + static_cast<double>(i * 61 % 97) / 97) / 8 +
                      (size < 0.5 ? kUndersizedCost : 0);
    }
  }

  void choose(int64_t count, std::vector<uint32_t>& ends, std::vector<Box>& boxes) const {
    double cheap = 1.0 / 1024;
    double dear = kUndersizedCost / 1024;
    std::vector<size_t> chosen = cheapest(dear);
    for (int step = 0; step < 24 && std::ssize(chosen) < count; ++step) {
      const double price = std::sqrt(cheap * dear);
      std::vector<size_t> tried = cheapest(price);
      (std::ssize(tried) > count ? cheap : dear) = price;
      if (std::ssize(tried) <= count) chosen = std::move(tried);
    }
    ends.clear();
    boxes.clear();
    for (const size_t run : chosen) {
      ends.push_back(runs_[run].end);
      boxes.push_back(boxes_[run]);
    }
  }

 private:
  static constexpr size_t kMaxRunLeaves = 6;
  static constexpr double kUndersizedCost = 1e9;

  struct Run {
    size_t first_leaf = 0;
    size_t end_leaf = 0;
    uint32_t end = 0;
    uint32_t rows = 0;
    double cost = 0;
  };

  std::vector<size_t> cheapest(double price) const {
    std::vector<double> cost(leaves_ + 1, std::numeric_limits<double>::infinity());
    std::vector<size_t> last_run(leaves_ + 1);
    cost[0] = 0;
    for (size_t i = 0; i < runs_.size(); ++i) {
      const double total = cost[runs_[i].first_leaf] + runs_[i].cost + price;
      if (total >= cost[runs_[i].end_leaf]) continue;
      cost[runs_[i].end_leaf] = total;
      last_run[runs_[i].end_leaf] = i;
    }
    std::vector<size_t> chosen;
    for (size_t end = leaves_; end > 0; end = runs_[last_run[end]].first_leaf)
      chosen.push_back(last_run[end]);
    std::ranges::reverse(chosen);
    return chosen;
  }

  int64_t size_;
  size_t leaves_ = 0;
  std::vector<Run> runs_;  // in the order of their ends
  std::vector<Box> boxes_;
};

Box side_of(Box box, Cut cut, bool is_low) {
  if (is_low) {
    box.max[cut.dimension] = std::min<Code>(box.max[cut.dimension], cut.threshold - 1);
  } else {
    box.depth[cut.dimension] = std::min<Code>(box.depth[cut.dimension], kMaxCode - cut.threshold);
  }
  return box;
}

}  // namespace

Tree::Tree(const Space& space, const KeyQueries& queries)
    : space_(space),
      queries_(queries.encode(space.scales)),
      chooser_(space, queries),
      order_(space.points.size()),
      spare_(order_.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  if (!order_.empty()) block_ends_.push_back(order_.size());
  block_boxes_ = space.boxes(order_, block_ends_);
}

void Tree::subdivide(int64_t size, int64_t count) {
  LeafJoiner joiner(size);
  uint32_t begin = 0;
  for (size_t block = 0; block < block_ends_.size(); ++block) {
    const CodeQueries queries = queries_meeting(queries_, block_boxes_[block]);
    const std::vector<uint32_t> ends =
        grow(begin, block_ends_[block], block_boxes_[block], queries, (size + 1) / 2);
    joiner.add(begin, ends, space_.boxes(std::span(order_).subspan(begin), ends), queries,
               space_.scales.size());
    begin = block_ends_[block];
  }
  joiner.choose(count, block_ends_, block_boxes_);
}

std::vector<uint32_t> Tree::grow(uint32_t begin, uint32_t end, const Box& box, const CodeQueries& queries,
                                 size_t min_rows) {
  struct Task {
    uint32_t node = 0;
    Box box;
    std::shared_ptr<const CodeQueries> queries;  // those that meet its parent
    // A set bit puts a dimension's high side first. As in a Gray code, that makes neighbours in the order
    // neighbours in space, so that joined leaves, and files, have tight bounds.
    unsigned reversed = 0;
  };
  nodes_ = {{begin, end}};
  std::vector<uint32_t> ends;
  for (std::vector<Task> tasks = {{0, box, std::make_shared<CodeQueries>(queries)}}; !tasks.empty();) {
    const Task task = std::move(tasks.back());
    tasks.pop_back();
    const TreeNode node = nodes_[task.node];
    const size_t rows = node.end - node.begin;
    if (rows < 2 * min_rows) {
      ends.push_back(node.end - begin);
      continue;
    }
    const auto live = task.node == 0
                          ? task.queries
                          : std::make_shared<CodeQueries>(queries_meeting(*task.queries, task.box));
    const std::optional<Cut> cut =
        chooser_.choose(std::span(order_).subspan(node.begin, rows), min_rows, *live);
    const unsigned bit = cut ? 1U << cut->dimension : 0;
    const bool low_first = (task.reversed & bit) == 0;
    const uint32_t middle = cut ? partition(node.begin, node.end, *cut, low_first) : node.begin + rows / 2;

    const auto left = static_cast<uint32_t>(nodes_.size());
    nodes_[task.node] = {node.begin, node.end, cut, left};
    nodes_.insert(nodes_.end(), {{node.begin, middle}, {middle, node.end}});
    if (!low_first) std::swap(nodes_[left], nodes_[left + 1]);
    tasks.push_back({low_first ? left + 1 : left, cut ? side_of(task.box, *cut, !low_first) : task.box, live,
                     task.reversed ^ ~bit});
    tasks.push_back({low_first ? left : left + 1, cut ? side_of(task.box, *cut, low_first) : task.box, live,
                     task.reversed});
  }
  return ends;
}

uint32_t Tree::partition(uint32_t begin, uint32_t end, Cut cut, bool low_first) {
  const Code* codes = space_.columns[cut.dimension].data();
  uint32_t* first = &order_[begin];
  uint32_t* second = spare_.data();
  for (const uint32_t row : std::span(order_).subspan(begin, end - begin)) {
    const size_t is_first = (codes[row] < cut.threshold) == low_first ? 1 : 0;
    *first = row;
    *second = row;
    first += is_first;
    second += 1 - is_first;
  }
  std::copy(spare_.data(), second, first);
  return first - order_.data();
}

}  // namespace skipstone::layout
