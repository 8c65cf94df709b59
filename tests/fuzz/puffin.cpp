// Puffin files, and the bitmaps of deletion vectors. An input that is no Puffin file is taken for a bitmap,
// and given the length and checksum that mutations would never find.
#include "iceberg/puffin/puffin.h"

#include "iceberg/encoding/compression.h"
#include "iceberg/puffin/deletion_vector.h"
#include "support/manifests.h"
#include "target.h"

namespace skipstone::fuzz {
namespace {

using namespace iceberg;
using testing::big_endian;

constexpr size_t kBlobHeadBytes = 8;
constexpr size_t kChecksumBytes = 4;

std::string framed(std::string_view bitmap) {
  const std::string body = std::string("\xD1\xD3\x39\x64").append(bitmap);
  return big_endian(body.size()) + body + big_endian(crc32_of(body));
}

void use_vector(std::string_view blob) {
  const roaring::Roaring64Map positions = decode_deletion_vector(blob, "input");
  expect(decode_deletion_vector(encode_deletion_vector(positions), "copy") == positions,
         "a vector is written as it was read");
  expect(positions.isEmpty() || positions.contains(positions.maximum()), "a vector holds its last position");
}

std::string compressed_file() {
  const std::string blob = compress(Codec::kZstd, "a sketch");
  const std::string footer = compress(
      Codec::kLz4, R"({"blobs":[{"type":"t","fields":[1],"compression-codec":"zstd","offset":4,"length":)" +
                       std::to_string(blob.size()) + "}]}");
  const auto little_endian = [](uint32_t word) { return big_endian(__builtin_bswap32(word)); };
  return "PFA1" + blob + "PFA1" + footer + little_endian(footer.size()) + little_endian(1) + "PFA1";
}

}  // namespace

std::vector<std::string> seeds() {
  roaring::Roaring64Map positions;
  std::vector<std::string> inputs = {compressed_file()};
  const auto add_seed = [&] {
    const std::string blob = encode_deletion_vector(positions);
    inputs.push_back(blob.substr(kBlobHeadBytes, blob.size() - kBlobHeadBytes - kChecksumBytes));
  };
  add_seed();
  for (const uint64_t position : {uint64_t{3}, uint64_t{70'000}, uint64_t{1} << 33}) positions.add(position);
  add_seed();
  positions.addRange(200'000, 400'000);
  add_seed();
  PuffinWriter writer;
  writer.add({.type = "deletion-vector-v1", .fields = {1}, .properties = {{"cardinality", "3"}}},
             encode_deletion_vector(positions));
  inputs.push_back(std::move(writer).finish());
  for (uint64_t position = 0; position < 10'000; position += 2) positions.add(position);
  add_seed();
  return inputs;
}

void run(std::string_view input) {
  if (!input.starts_with("PFA1")) {
    use_vector(framed(input));
    return;
  }
  for (const BlobMetadata& blob : parse_puffin_footer(input, "input").blobs) {
    const std::string bytes = read_blob(input, blob, "input");
    if (blob.type == "deletion-vector-v1") use_vector(bytes);
  }
}

}  // namespace skipstone::fuzz
