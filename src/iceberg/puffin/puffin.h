// Puffin files: blobs, such as deletion vectors and sketches, followed by a footer that describes them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace skipstone::iceberg {

// A footer, or a blob once decompressed, that is larger is refused.
constexpr int64_t kMaxPuffinFooterBytes = int64_t{64} << 20;
constexpr int64_t kMaxPuffinBlobBytes = int64_t{1} << 30;

struct BlobMetadata {
  std::string type;
  std::vector<int> fields;
  int64_t snapshot_id = -1;
  int64_t sequence_number = -1;
  int64_t offset = 0;
  int64_t length = 0;       // as stored
  std::string compression;  // "", "zstd" or "lz4"
  std::map<std::string, std::string> properties;

  bool operator==(const BlobMetadata& other) const = default;
};

struct PuffinFooter {
  std::vector<BlobMetadata> blobs;
  std::map<std::string, std::string> properties;
};

// Both take the whole file. `location` is for error messages.
PuffinFooter parse_puffin_footer(std::string_view file, std::string_view location);
std::string read_blob(std::string_view file, const BlobMetadata& blob, std::string_view location);

// Builds a file in memory. A blob is compressed as its description says: with "zstd", or not at all.
class PuffinWriter {
 public:
  PuffinWriter();

  // Returns the description with its offset and length set.
  BlobMetadata add(BlobMetadata blob, std::string_view bytes);
  std::string finish() &&;

 private:
  std::string file_;
  std::vector<BlobMetadata> blobs_;
};

}  // namespace skipstone::iceberg
