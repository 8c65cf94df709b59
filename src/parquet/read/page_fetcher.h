// A window on a column chunk, which moves forward and fetches what it lacks. Used by one thread at a time.
//
// Every page that is read comes through here, and is checked against all the checksums that its file has.
#pragma once

#include "parquet/read/file_reader.h"

namespace skipstone::parquet {

class PageFetcher {
 public:
  void reset() { held_ = {}; }
  // The header at `offset`. If a fetch is needed, it extends to `ahead`.
  PageHeader header(const FileReader& file, const ColumnChunk& chunk, int64_t offset, int64_t ahead);
  // With its body, which lasts until the next call. `header_checksum` is from the chunk's PageLocations.
  StoredPage page(const FileReader& file, const ColumnChunk& chunk, int64_t offset, int64_t ahead,
                  std::optional<uint32_t> header_checksum);
  bool holds(ByteRange range) const { return range.begin >= held_.begin && range.end <= held_.end; }

 private:
  void fetch(const FileReader& file, ByteRange range);
  std::span<const uint8_t> held(ByteRange range) const {
    return {bytes_.as() + (range.begin - held_.begin), static_cast<size_t>(range.size())};
  }

  Scratch bytes_;
  ByteRange held_;
};

}  // namespace skipstone::parquet
