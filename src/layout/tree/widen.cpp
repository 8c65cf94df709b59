#include "layout/tree/widen.h"

#include <map>
#include <numeric>
#include <random>

#include "layout/keys/keys.h"

namespace skipstone::layout {
namespace {

using prune::Interval;
using prune::Predicate;

constexpr size_t kSampledValues = 1024;
constexpr size_t kLookupsOneIn = 32;
// A constant moves at most past this many others on either side, so that favoured ranges stay favoured.
constexpr ptrdiff_t kNeighbours = 3;

const Value& anchor_of(const Interval& interval) {
  return interval.low.is_null() ? interval.high : interval.low;
}

// Points and each kind of range have constants of their own.
int kind_of(const Interval& interval) {
  return interval.is_point() ? 0 : 1 + (interval.low.is_null() ? 1 : 0) + (interval.high.is_null() ? 2 : 0);
}

// The constants of one kind of test on one field.
struct Constants {
  std::map<Value, double> weights;
  std::vector<Value> ascending;
  double novelty = 0;       // the chance that the next is a new one: the share that was seen just once
  uint64_t grid = 1;        // integer constants are a multiple of this apart, as days are in a timestamp
  bool meets_rows = false;  // if none does, the rows are newer than the queries, which will follow them

  void finish() {
    double total = 0;
    uint64_t divisor = 0;
    for (const auto& [value, weight] : weights) {
      ascending.push_back(value);
      total += weight;
      if (weight < 1.5) novelty += weight;
      if (value.kind() != Value::Kind::kInteger) continue;
      divisor = std::gcd(divisor,
                         static_cast<uint64_t>(Int128{value.as_integer()} - ascending.front().as_integer()));
    }
    novelty = meets_rows ? novelty / total : 1;
    if (ascending.size() > 3) grid = std::max<uint64_t>(divisor, 1);
  }
};

Value shifted(const Value& end, Int128 shift) {
  if (end.is_null()) return end;
  return Value::integer(
      static_cast<int64_t>(std::clamp<Int128>(end.as_integer() + shift, INT64_MIN, INT64_MAX)));
}

class Widener {
 public:
  Widener(const workload::Workload& workload, const std::vector<int>& fields, const Sample& sample)
      : values_(distributions_of(sample, fields, kSampledValues)) {
    for (const workload::Query& query : workload) {
      std::vector<int> shape;
      note(query.filter, query.weight, shape);
      Shape& alike = shapes_[shape];
      alike.filters.push_back(&query.filter);
      alike.reached.push_back(query.weight + (alike.reached.empty() ? 0 : alike.reached.back()));
    }
    for (auto& [test, constants] : constants_) constants.finish();
  }

  workload::Workload draw(double total_weight, size_t count) {
    workload::Workload queries;
    double owed = 0.5;
    for (const auto& [key, shape] : shapes_) {
      owed += shape.reached.back() / total_weight * static_cast<double>(count);
      while (owed >= 1) {
        --owed;
        std::vector<size_t> path;
        queries.push_back({redraw(shape, *shape.filters.front(), path)});
      }
    }
    for (const auto& [field_id, values] : values_) {
      for (const uint32_t i : spread_positions(values.size(), count / kLookupsOneIn / values_.size() + 1)) {
        queries.push_back({Predicate::column(field_id, prune::ValueSet::equal_to(values[i]))});
      }
    }
    return queries;
  }

 private:
  struct Shape {
    std::vector<const Predicate*> filters;
    std::vector<double> reached;  // the running sum of their weights
  };

  double uniform() { return static_cast<double>(random_() >> 11) * 0x1p-53; }

  void note(const Predicate& filter, double weight, std::vector<int>& shape) {
    const std::vector<Interval>& intervals = filter.values.intervals();
    shape.insert(shape.end(),
                 {static_cast<int>(filter.kind), filter.field_id, static_cast<int>(filter.children.size()),
                  intervals.empty() ? -1 : kind_of(intervals.front())});
    for (const Predicate& child : filter.children) note(child, weight, shape);
    const auto values = values_.find(filter.field_id);
    if (values == values_.end()) return;
    for (const Interval& interval : intervals) {
      if (anchor_of(interval).is_null()) continue;
      Constants& constants = constants_[{filter.field_id, kind_of(interval)}];
      constants.weights[anchor_of(interval)] += weight;
      // A test for rare values, such as `delay > 300`, may miss the sample too. It stays what it is.
      constants.meets_rows |=
          interval.low.is_null() || interval.high.is_null() ||
          (interval.low <= values->second.back() && interval.high >= values->second.front());
    }
  }

  // `path` leads from the root of the shape to `part`.
  Predicate redraw(const Shape& shape, const Predicate& part, std::vector<size_t>& path) {
    if (part.kind != Predicate::Kind::kColumn) {
      Predicate drawn{.kind = part.kind};
      for (size_t i = 0; i < part.children.size(); ++i) {
        path.push_back(i);
        drawn.children.push_back(redraw(shape, part.children[i], path));
        path.pop_back();
      }
      return drawn;
    }
    const auto picked = std::ranges::lower_bound(shape.reached, uniform() * shape.reached.back());
    const Predicate* leaf = shape.filters[picked - shape.reached.begin()];
    for (const size_t child : path) leaf = &leaf->children[child];
    std::vector<Interval> intervals = leaf->values.intervals();
    // The ranges of NOT IN are the gaps between its constants, and cannot move one by one.
    if (intervals.size() == 1 || (!intervals.empty() && !intervals.front().low.is_null())) {
      for (Interval& interval : intervals) move(interval, leaf->field_id);
    }
    return Predicate::column(leaf->field_id, prune::ValueSet(std::move(intervals)), leaf->matches_null);
  }

  void move(Interval& interval, int field_id) {
    const auto found = constants_.find({field_id, kind_of(interval)});
    if (found == constants_.end() || uniform() >= found->second.novelty) return;
    const Constants& constants = found->second;
    const std::vector<Value>& values = values_.at(field_id);
    const auto rank_of = [&](const Value& value) {
      return std::ranges::lower_bound(values, value, std::less()) - values.begin();
    };

    const Value& anchor = anchor_of(interval);
    const std::vector<Value>& seen = constants.ascending;
    const ptrdiff_t at = std::ranges::lower_bound(seen, anchor, std::less()) - seen.begin();
    const ptrdiff_t rank = rank_of(anchor);
    ptrdiff_t first = rank_of(seen[std::max<ptrdiff_t>(at - kNeighbours, 0)]);
    ptrdiff_t last = rank_of(seen[std::min(at + kNeighbours, std::ssize(seen) - 1)]);
    if (at < kNeighbours) first = std::min(first, 2 * rank - last);
    if (at + kNeighbours >= std::ssize(seen)) last = std::max(last, 2 * rank - first);
    const bool is_bounded = !interval.low.is_null() && !interval.high.is_null();
    if (!constants.meets_rows || (is_bounded && seen.size() <= 2)) {
      first = 0;
      last = std::ssize(values);
    }
    first = std::max<ptrdiff_t>(first, 0);
    last = std::min(last, std::ssize(values) - 1);
    if (first >= last) return;
    const ptrdiff_t target = first + static_cast<ptrdiff_t>(random_() % (last - first + 1));

    if (anchor.kind() == Value::Kind::kInteger && !interval.is_point()) {
      Int128 shift = Int128{values[target].as_integer()} - anchor.as_integer();
      shift -= (shift % constants.grid + constants.grid) % constants.grid;
      interval = {shifted(interval.low, shift), shifted(interval.high, shift)};
    } else {
      const ptrdiff_t width = is_bounded ? rank_of(interval.high) - rank : 0;
      interval = {
          interval.low.is_null() ? Value() : values[target],
          interval.high.is_null() ? Value() : values[std::min(target + width, std::ssize(values) - 1)]};
    }
  }

  std::mt19937_64 random_;
  workload::Distributions values_;
  std::map<std::pair<int, int>, Constants> constants_;
  std::map<std::vector<int>, Shape> shapes_;
};

}  // namespace

workload::Workload widen(const workload::Workload& workload, const std::vector<int>& fields,
                         const Sample& sample, size_t count) {
  return Widener(workload, fields, sample).draw(workload::total_weight(workload), count);
}

}  // namespace skipstone::layout
