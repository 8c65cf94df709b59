// A learned tree of cuts. It is grown greedily to leaves of half the wanted size; neighbouring leaves are
// then joined where that costs queries least, which leaves small blocks only where they pay.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "layout/tree/cuts.h"

namespace skipstone::layout {

struct TreeNode {
  uint32_t begin = 0;  // its rows, in Tree::order()
  uint32_t end = 0;
  std::optional<Cut> cut;  // absent in a leaf, and where rows too alike to cut were halved
  uint32_t left = 0;       // the child of lower codes, and the other follows it; zero in a leaf
};

// Refers to `space`. Serves one thread.
class Tree {
 public:
  // Begins with all rows in one block.
  Tree(const Space& space, const KeyQueries& queries);

  // Cuts the blocks further, into about `count` in all, of half to twice `size` rows each.
  void subdivide(int64_t size, int64_t count);

  const std::vector<uint32_t>& order() const { return order_; }
  const std::vector<uint32_t>& block_ends() const { return block_ends_; }
  // What the last subdivide() grew in its last block. The root is first.
  const std::vector<TreeNode>& nodes() const { return nodes_; }

 private:
  // Gives the ends of the leaves, counted from `begin`.
  std::vector<uint32_t> grow(uint32_t begin, uint32_t end, const Box& box, const CodeQueries& queries,
                             size_t min_rows);
  uint32_t partition(uint32_t begin, uint32_t end, Cut cut, bool low_first);

  const Space& space_;
  CodeQueries queries_;
  CutChooser chooser_;
  std::vector<uint32_t> order_;
  std::vector<uint32_t> spare_;
  std::vector<uint32_t> block_ends_;
  std::vector<Box> block_boxes_;
  std::vector<TreeNode> nodes_;
};

}  // namespace skipstone::layout
