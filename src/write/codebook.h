// One byte in place of each string of a column that has few distinct ones. Thread-safe.
//
// Codes are given as strings are met, and keep their meaning for as long as the codebook lasts.
#pragma once

#include <arrow/type_fwd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace skipstone::write {

class Codebook {
 public:
  // A code for each row, NULL or not. Null from when there are too many strings, or one is too long.
  std::shared_ptr<arrow::Buffer> encode(const arrow::ArrayData& strings);
  // Takes an array of uint8.
  std::shared_ptr<arrow::ArrayData> decode(const arrow::ArrayData& codes,
                                           const std::shared_ptr<arrow::DataType>& type) const;

 private:
  static constexpr size_t kMaxCodes = 256;

  struct Entry {
    std::string padded;
    int32_t size = 0;
  };

  std::optional<std::vector<uint8_t>> codes_of(std::span<const std::string_view> values);

  std::atomic<bool> has_given_up_ = false;
  std::mutex mutex_;
  std::map<std::string, uint8_t, std::less<>> codes_;
  std::array<Entry, kMaxCodes> entries_;  // one that has been given out is read without the mutex
};

}  // namespace skipstone::write
