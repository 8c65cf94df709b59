#include "parquet/read/page_fetcher.h"

#include "base/error.h"
#include "parquet/checksums.h"

namespace skipstone::parquet {
namespace {

constexpr int64_t kMaxHeaderBytes = int64_t{16} << 20;

}  // namespace

void PageFetcher::fetch(const FileReader& file, ByteRange range) {
  held_ = {};
  file.read(range, bytes_);
  held_ = range;
}

PageHeader PageFetcher::header(const FileReader& file, const ColumnChunk& chunk, int64_t offset,
                               int64_t ahead) {
  if (offset < chunk.bytes.begin || offset >= chunk.bytes.end) {
    fail(ErrorKind::kCorrupt, "a column holds fewer rows than its row group");
  }
  int64_t end = std::min(ahead > offset ? ahead : offset + kUsualHeaderBytes, chunk.bytes.end);
  while (true) {
    if (holds({offset, offset + 1})) {
      const auto header = parse_page_header(held({offset, held_.end}));
      if (header && header->stored_bytes <= chunk.bytes.end - offset - header->header_bytes) return *header;
      if (header || held_.end == chunk.bytes.end || held_.end - offset > kMaxHeaderBytes) {
        fail(ErrorKind::kCorrupt, "a page runs past the end of its column");
      }
      end = std::min(std::max(end, offset + (4 * (held_.end - offset))), chunk.bytes.end);
    }
    fetch(file, {offset, end});
  }
}

StoredPage PageFetcher::page(const FileReader& file, const ColumnChunk& chunk, int64_t offset, int64_t ahead,
                             std::optional<uint32_t> header_checksum) {
  const PageHeader found = header(file, chunk, offset, ahead);
  const ByteRange body{offset + found.header_bytes, offset + found.header_bytes + found.stored_bytes};
  if (header_checksum && checksum_of(held({offset, body.begin})) != header_checksum)
    fail(ErrorKind::kCorrupt, "the header of the page at byte {} is damaged: the checksum is wrong", offset);
  // Its count sizes buffers, and a few bytes of runs can claim any number.
  if (found.holds_data() && found.value_count > chunk.value_count)
    fail(ErrorKind::kCorrupt, "a page declares more values than its column has");
  if (!holds(body)) fetch(file, {body.begin, std::clamp(ahead, body.end, chunk.bytes.end)});
  if (found.checksum && checksum_of(held(body)) != found.checksum)
    fail(ErrorKind::kCorrupt, "the page at byte {} is damaged: the checksum is wrong", offset);
  return {found, held(body).data(), chunk.codec};
}

}  // namespace skipstone::parquet
