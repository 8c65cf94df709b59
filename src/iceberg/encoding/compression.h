// The codecs of metadata files, Avro blocks and Puffin blobs. Internal to this layer.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace skipstone::iceberg {

enum class Codec { kNone, kDeflate, kGzip, kSnappy, kZstd, kLz4 };

// Appends to `output`, and fails as soon as that would grow past `limit` bytes.
void decompress(Codec codec, std::string_view input, std::string& output, int64_t limit);
std::string compress(Codec codec, std::string_view input);  // kDeflate or kGzip

uint32_t crc32_of(std::string_view bytes);
uint32_t load_big_endian32(std::string_view bytes);  // the first four

}  // namespace skipstone::iceberg
