// Drawing the rows that a layout is fitted to, within a number of bytes.
#pragma once

#include <map>
#include <mutex>
#include <vector>

#include "iceberg/types/schema.h"
#include "write/batches.h"

namespace skipstone::write {

// The top-level fields that are, or have in them, any of `field_ids`.
iceberg::Schema columns_holding(const iceberg::Schema& schema, const std::vector<int>& field_ids);

// `count` of the numbers below `total`, or all of them: ascending, one from each equal stretch. Seeded.
std::vector<int64_t> sample_positions(int64_t total, int64_t count);

// Collects drawn rows, and drops a random half of them whenever they take too many bytes. Thread-safe.
// The rows that stay depend on their numbers alone, and not on the order of the calls.
class SampleCollector {
 public:
  explicit SampleCollector(int64_t max_bytes) : max_bytes_(max_bytes) {}

  // The rows are numbered from `first_number` on. No two rows of a sample have the same number.
  void add(int64_t first_number, Batch rows);
  int64_t rows_added() const { return rows_added_; }
  Batch finish();  // in the order of their numbers; null if there are none

 private:
  struct Part {
    Batch rows;
    std::vector<uint8_t> halvings_survived;  // for each row
  };

  void thin(Part& part);

  int64_t max_bytes_;
  std::mutex mutex_;
  std::map<int64_t, Part> parts_;
  int halvings_ = 0;
  int64_t rows_added_ = 0;
  int64_t rows_ = 0;
  int64_t bytes_ = 0;
};

}  // namespace skipstone::write
