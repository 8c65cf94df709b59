#include "stats/sketches.h"

#include <DataSketches/frequent_items_sketch.hpp>
#include <DataSketches/theta_union.hpp>

#include "iceberg/types/single_value.h"

namespace skipstone::stats {
namespace {

using FrequentSketch = datasketches::frequent_items_sketch<std::string>;

constexpr uint8_t kFrequentLogSlots = 10;  // of which three quarters are used
constexpr size_t kMaxNewFrequentValues = 384;

template <typename Sketch>
std::string bytes_of(const Sketch& sketch) {
  const auto bytes = sketch.serialize();
  return {bytes.begin(), bytes.end()};
}

datasketches::compact_theta_sketch theta_of(const std::string& bytes) {
  return datasketches::compact_theta_sketch::deserialize(bytes.data(), bytes.size());
}

FrequentSketch frequent_of(const std::string& bytes) {
  return FrequentSketch::deserialize(bytes.data(), bytes.size());
}

}  // namespace

ThetaSize ThetaSize::for_columns(size_t columns) {
  constexpr int64_t kBytesOfAll = int64_t{32} << 20;
  constexpr uint8_t kMostLogEntries = 13;  // a standard error of 1.1%
  constexpr uint8_t kLeastLogEntries = 7;  // of 9%
  ThetaSize size{kMostLogEntries};
  while (size.log_entries > kLeastLogEntries && std::cmp_greater(size.bytes() * columns, kBytesOfAll))
    --size.log_entries;
  return size;
}

DistinctCounter::DistinctCounter(ThetaSize size)
    : sketch_(datasketches::update_theta_sketch::builder().set_lg_k(size.log_entries).build()) {}

void DistinctCounter::update(const void* bytes, size_t size) {
  sketch_.update(bytes, size);
  theta_ = sketch_.get_theta64();
}

std::string DistinctCounter::serialize() const { return bytes_of(sketch_.compact()); }

std::string merge_theta(const std::string& left, const std::string& right, ThetaSize size) {
  auto both = datasketches::theta_union::builder().set_lg_k(size.log_entries).build();
  both.update(theta_of(left));
  both.update(theta_of(right));
  return bytes_of(both.get_result());
}

int64_t theta_estimate(const std::string& sketch) { return std::llround(theta_of(sketch).get_estimate()); }

std::string frequent_sketch_of(WeightedValues values, const iceberg::Type& type) {
  std::ranges::stable_sort(values, std::greater(), &WeightedValues::value_type::second);
  values.resize(std::min(values.size(), kMaxNewFrequentValues));
  FrequentSketch sketch(kFrequentLogSlots);
  for (const auto& [value, rows] : values)
    sketch.update(iceberg::encode_value(value, type), std::llround(rows));
  return bytes_of(sketch);
}

std::string merge_frequent(const std::string& left, const std::string& right) {
  FrequentSketch both = frequent_of(left);
  both.merge(frequent_of(right));
  return bytes_of(both);
}

WeightedValues frequent_values(const std::string& sketch, const iceberg::Type& type) {
  const FrequentSketch items = frequent_of(sketch);
  WeightedValues values;
  for (const auto& item : items.get_frequent_items(datasketches::NO_FALSE_POSITIVES)) {
    values.emplace_back(iceberg::decode_value(item.get_item(), type),
                        static_cast<double>(item.get_estimate()));
  }
  std::ranges::sort(values, std::less(), &WeightedValues::value_type::first);
  return values;
}

}  // namespace skipstone::stats
