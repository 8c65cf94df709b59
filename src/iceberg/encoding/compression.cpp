#include "iceberg/encoding/compression.h"

#include <arrow/util/compression.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::iceberg {
namespace {

const uint8_t* bytes_of(std::string_view text) { return reinterpret_cast<const uint8_t*>(text.data()); }
uint8_t* bytes_at(std::string& text, size_t offset) {
  return reinterpret_cast<uint8_t*>(text.data()) + offset;
}

std::unique_ptr<arrow::util::Codec> make_codec(Codec codec) {
  if (codec == Codec::kSnappy) return check(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  if (codec == Codec::kZstd) return check(arrow::util::Codec::Create(arrow::Compression::ZSTD));
  if (codec == Codec::kLz4) return check(arrow::util::Codec::Create(arrow::Compression::LZ4_FRAME));
  arrow::util::GZipCodecOptions options;
  options.gzip_format =
      codec == Codec::kGzip ? arrow::util::GZipFormat::GZIP : arrow::util::GZipFormat::DEFLATE;
  options.compression_level = 3;  // commits wait for it, and higher levels gain little on manifests
  return check(arrow::util::Codec::Create(arrow::Compression::GZIP, options));
}

void check_size(size_t size, int64_t limit) {
  if (size > static_cast<size_t>(limit)) {
    fail(ErrorKind::kCorrupt, "it holds more than the limit of {}", format_byte_size(limit));
  }
}

[[noreturn]] void fail_damaged() { fail(ErrorKind::kCorrupt, "its compressed data is damaged or cut short"); }

// Snappy cannot be streamed, but opens with the decompressed size, as a varint.
void decompress_snappy(std::string_view input, std::string& output, int64_t limit) {
  constexpr size_t kHighestRatio = 32;  // its densest element turns 3 bytes into 64
  size_t size = 0;
  for (size_t i = 0; i < std::min<size_t>(input.size(), 5); ++i) {
    size |= static_cast<size_t>(input[i] & 0x7f) << (7 * i);
    if ((input[i] & 0x80) == 0) break;
  }
  if (size > input.size() * kHighestRatio) fail_damaged();
  const size_t start = output.size();
  check_size(start + size, limit);
  output.resize(start + size);
  if (!make_codec(Codec::kSnappy)
           ->Decompress(input.size(), bytes_of(input), size, bytes_at(output, start))
           .ok()) {
    fail_damaged();
  }
}

void decompress_stream(Codec codec, std::string_view input, std::string& output, int64_t limit) {
  const auto decompressor = check(make_codec(codec)->MakeDecompressor());
  const size_t step = std::clamp<size_t>(input.size() * 8, 1024, 1 << 20);
  while (!decompressor->IsFinished()) {
    const size_t start = output.size();
    output.resize(start + step);
    const auto result =
        decompressor->Decompress(input.size(), bytes_of(input), step, bytes_at(output, start));
    if (!result.ok()) fail_damaged();
    if (result->bytes_read == 0 && result->bytes_written == 0 && !decompressor->IsFinished()) fail_damaged();
    input.remove_prefix(result->bytes_read);
    output.resize(start + result->bytes_written);
    check_size(output.size(), limit);
  }
}

}  // namespace

void decompress(Codec codec, std::string_view input, std::string& output, int64_t limit) {
  if (codec == Codec::kNone) {
    check_size(output.size() + input.size(), limit);
    output += input;
  } else if (codec == Codec::kSnappy) {
    decompress_snappy(input, output, limit);
  } else {
    decompress_stream(codec, input, output, limit);
  }
}

std::string compress(Codec codec, std::string_view input) {
  const auto compressor = make_codec(codec);
  std::string output(compressor->MaxCompressedLen(input.size(), bytes_of(input)), '\0');
  output.resize(
      check(compressor->Compress(input.size(), bytes_of(input), output.size(), bytes_at(output, 0))));
  return output;
}

uint32_t crc32_of(std::string_view bytes) { return crc32_z(0, bytes_of(bytes), bytes.size()); }

uint32_t load_big_endian32(std::string_view bytes) {
  uint32_t word = 0;
  std::memcpy(&word, bytes.data(), sizeof(word));
  return __builtin_bswap32(word);
}

}  // namespace skipstone::iceberg
