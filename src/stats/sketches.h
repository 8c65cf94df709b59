// Apache DataSketches' theta and frequent-items sketches, fed with values in Iceberg's single-value form.
#pragma once

#include <DataSketches/theta_sketch.hpp>
#include <span>

#include "stats/statistics.h"

namespace skipstone::stats {

class DistinctCounter {
 public:
  DistinctCounter();

  // Java's sketches ignore an empty value, and ours must merge with them.
  // The sketch ignores nearly every value. Inline, where the size is known, that is much quicker to find out.
  [[gnu::always_inline]] void add(const void* bytes, size_t size) {
    HashState hash;
    MurmurHash3_x64_128(bytes, size, datasketches::DEFAULT_SEED, hash);
    if (size > 0 && hash.h1 >> 1 < theta_) update(bytes, size);
  }
  std::string serialize() const;

 private:
  void update(const void* bytes, size_t size);

  datasketches::update_theta_sketch sketch_;
  uint64_t theta_ = UINT64_MAX;
};

std::string merge_theta(const std::string& left, const std::string& right);
int64_t theta_estimate(const std::string& sketch);

// Takes the heaviest of the values.
std::string frequent_sketch_of(WeightedValues values, const iceberg::Type& type);
std::string merge_frequent(const std::string& left, const std::string& right);
WeightedValues frequent_values(const std::string& sketch, const iceberg::Type& type);  // ascending

}  // namespace skipstone::stats
