#include "iceberg/puffin/deletion_vector.h"

#include <cstring>
#include <memory>

#include "base/error.h"
#include "iceberg/encoding/compression.h"
#include "iceberg/puffin/puffin.h"

namespace skipstone::iceberg {
namespace {

constexpr std::string_view kMagic = "\xD1\xD3\x39\x64";
constexpr size_t kWord = sizeof(uint32_t);

[[noreturn]] void fail_damaged(std::string_view location, std::string_view cause) {
  fail(ErrorKind::kCorrupt, "A deletion vector in {} is damaged: {}", location, cause);
}

std::string big_endian32(uint32_t word) {
  word = __builtin_bswap32(word);
  return {reinterpret_cast<const char*>(&word), kWord};
}

// The C++ class trusts what it reads, so the bitmap goes through the C library's checks first.
bool is_valid_bitmap(std::string_view bytes) {
  using namespace roaring::api;
  if (roaring64_bitmap_portable_deserialize_size(bytes.data(), bytes.size()) != bytes.size()) return false;
  const std::unique_ptr<roaring64_bitmap_t, decltype(&roaring64_bitmap_free)> bitmap(
      roaring64_bitmap_portable_deserialize_safe(bytes.data(), bytes.size()), roaring64_bitmap_free);
  const char* reason = nullptr;
  return bitmap && roaring64_bitmap_internal_validate(bitmap.get(), &reason);
}

}  // namespace

std::string encode_deletion_vector(roaring::Roaring64Map positions) {
  positions.runOptimize();
  positions.shrinkToFit();
  std::string body(kMagic);
  body.resize(kMagic.size() + positions.getSizeInBytes());
  positions.write(body.data() + kMagic.size());
  return big_endian32(body.size()) + body + big_endian32(crc32_of(body));
}

roaring::Roaring64Map decode_deletion_vector(std::string_view blob, std::string_view location) {
  if (blob.size() < 3 * kWord + sizeof(uint64_t) || load_big_endian32(blob) != blob.size() - 2 * kWord) {
    fail_damaged(location, "its length is wrong");
  }
  const std::string_view body = blob.substr(kWord, blob.size() - 2 * kWord);
  if (!body.starts_with(kMagic)) fail_damaged(location, "its magic number is wrong");
  if (crc32_of(body) != load_big_endian32(blob.substr(blob.size() - kWord))) {
    fail_damaged(location, "its checksum is wrong");
  }
  const std::string_view bitmap = body.substr(kMagic.size());
  if (!is_valid_bitmap(bitmap)) fail_damaged(location, "its bitmap is malformed");
  return roaring::Roaring64Map::readSafe(bitmap.data(), bitmap.size());
}

roaring::Roaring64Map read_deletion_vector(io::Storage& storage, const DataFile& delete_file) {
  const std::string& location = delete_file.path;
  const int64_t offset = delete_file.content_offset.value_or(-1);
  const int64_t size = delete_file.content_size.value_or(-1);
  if (offset < 0 || size < 0 || size > kMaxPuffinBlobBytes) {
    fail_damaged(location, "its manifest gives no valid place for it");
  }
  const auto blob = check(storage.open(location)->ReadAt(offset, size), "reading " + location);
  roaring::Roaring64Map positions = decode_deletion_vector(std::string_view(*blob), location);
  if (positions.cardinality() != static_cast<uint64_t>(delete_file.record_count)) {
    fail_damaged(location, "its manifest gives another number of rows");
  }
  return positions;
}

std::vector<DataFile> write_deletion_vectors(io::Storage& storage, const std::string& location,
                                             std::span<const DeletedPositions> vectors) {
  PuffinWriter writer;
  std::vector<DataFile> files;
  for (const auto& [data_file, positions] : vectors) {
    const auto count = static_cast<int64_t>(positions.cardinality());
    const BlobMetadata blob = writer.add(
        {.type = "deletion-vector-v1",
         .fields = {kRowPositionFieldId},
         .properties = {{"referenced-data-file", data_file.path}, {"cardinality", std::to_string(count)}}},
        encode_deletion_vector(positions));
    files.push_back({.content = FileContent::kPositionDeletes,
                     .path = location,
                     .format = "PUFFIN",
                     .spec_id = data_file.spec_id,
                     .partition = data_file.partition,
                     .record_count = count,
                     .referenced_data_file = data_file.path,
                     .content_offset = blob.offset,
                     .content_size = blob.length});
  }
  const std::string bytes = std::move(writer).finish();
  storage.write(location, bytes);
  for (DataFile& file : files) file.file_size = static_cast<int64_t>(bytes.size());
  return files;
}

}  // namespace skipstone::iceberg
