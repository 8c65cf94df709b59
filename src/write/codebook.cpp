#include "write/codebook.h"

#include <arrow/api.h>
#include <arrow/util/bitmap_ops.h>

#include <cstring>
#include <limits>

#include "base/error.h"
#include "parquet/write/dictionary.h"

namespace skipstone::write {
namespace {

constexpr size_t kMaxStringBytes = 256;
// A copy of constant size is two moves, where one of variable size is a call.
constexpr int32_t kCopyBytes = 32;

}  // namespace

std::optional<std::vector<uint8_t>> Codebook::codes_of(std::span<const std::string_view> values) {
  const std::scoped_lock lock(mutex_);
  std::vector<uint8_t> codes;
  for (const std::string_view value : values) {
    auto found = codes_.find(value);
    if (found == codes_.end()) {
      if (codes_.size() == kMaxCodes || value.size() > kMaxStringBytes) return std::nullopt;
      entries_[codes_.size()] = {std::string(value).append(kCopyBytes, '\0'),
                                 static_cast<int32_t>(value.size())};
      found = codes_.emplace(value, codes_.size()).first;
    }
    codes.push_back(found->second);
  }
  return codes;
}

std::shared_ptr<arrow::Buffer> Codebook::encode(const arrow::ArrayData& strings) {
  if (has_given_up_ || strings.length == 0) return nullptr;
  const auto* offsets = strings.GetValues<int32_t>(1);
  const char* bytes = strings.GetValues<char>(2, 0);
  std::vector<std::string_view> values(strings.length);
  for (size_t i = 0; i < values.size(); ++i) values[i] = {bytes + offsets[i], bytes + offsets[i + 1]};

  const auto dictionary = parquet::build_dictionary<std::string_view>(values, kMaxCodes);
  const auto ours = dictionary ? codes_of(dictionary->entries) : std::nullopt;
  if (!ours) {
    has_given_up_ = true;
    return nullptr;
  }
  const std::shared_ptr<arrow::Buffer> codes = check(arrow::AllocateBuffer(strings.length));
  std::ranges::transform(dictionary->codes, codes->mutable_data(),
                         [&](uint32_t code) { return (*ours)[code]; });
  return codes;
}

std::shared_ptr<arrow::ArrayData> Codebook::decode(const arrow::ArrayData& codes,
                                                   const std::shared_ptr<arrow::DataType>& type) const {
  const std::span<const uint8_t> numbers(codes.GetValues<uint8_t>(1), codes.length);
  const std::shared_ptr<arrow::Buffer> offsets =
      check(arrow::AllocateBuffer((codes.length + 1) * int64_t{sizeof(int32_t)}));
  auto* end = offsets->mutable_data_as<int32_t>();
  int64_t total = *end = 0;
  for (const uint8_t code : numbers) *++end = static_cast<int32_t>(total += entries_[code].size);
  if (total > std::numeric_limits<int32_t>::max()) {
    fail(ErrorKind::kUnsupported, "A column has more than 2 GB in {} adjacent rows", codes.length);
  }

  const std::shared_ptr<arrow::Buffer> bytes = check(arrow::AllocateBuffer(total + kCopyBytes));
  uint8_t* next = bytes->mutable_data();
  for (const uint8_t code : numbers) {
    const auto& [padded, size] = entries_[code];
    std::memcpy(next, padded.data(), kCopyBytes);
    if (size > kCopyBytes) std::memcpy(next, padded.data(), size);
    next += size;
  }
  const std::shared_ptr<arrow::Buffer> validity =
      codes.MayHaveNulls()
          ? check(arrow::internal::CopyBitmap(arrow::default_memory_pool(), codes.buffers[0]->data(),
                                              codes.offset, codes.length))
          : nullptr;
  return arrow::ArrayData::Make(type, codes.length, {validity, offsets, arrow::SliceBuffer(bytes, 0, total)});
}

}  // namespace skipstone::write
