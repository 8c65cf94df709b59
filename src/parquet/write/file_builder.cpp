#include "parquet/write/file_builder.h"

#include <arrow/io/memory.h>
#include <parquet/file_writer.h>
#include <parquet/size_statistics.h>

#include "base/error.h"
#include "iceberg/types/single_value.h"
#include "parquet/write/bounds.h"

namespace skipstone::parquet {
namespace {

constexpr std::string_view kMagic = "PAR1";

// Gathers the footer in memory, while telling its builders their place in the file. So a failed write
// reaches us as a status, and as one request.
class FooterStream final : public arrow::io::OutputStream {
 public:
  explicit FooterStream(int64_t start) : start_(start) {}

  arrow::Status Write(const void* data, int64_t size) override {
    bytes_.append(static_cast<const char*>(data), size);
    return arrow::Status::OK();
  }
  arrow::Result<int64_t> Tell() const override { return start_ + std::ssize(bytes_); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  bool closed() const override { return false; }

  std::shared_ptr<arrow::Buffer> finish() { return arrow::Buffer::FromString(std::move(bytes_)); }

 private:
  int64_t start_;
  std::string bytes_;
};

iceberg::ColumnMetrics metrics_of(const Leaf& leaf, const ValueSummary& summary, int64_t size) {
  const iceberg::Type& type = leaf.field().type;
  const MetricsMode& mode = leaf.settings.metrics;
  iceberg::ColumnMetrics metrics{
      .size = size, .value_count = summary.value_count, .null_count = summary.null_count};
  if (type.is_floating()) metrics.nan_count = summary.nan_count;
  // As in Iceberg's own writers, what lies in a list or map has no bounds.
  if (!mode.bounds || summary.min.is_null() || leaf.column->max_repetition_level() > 0) return metrics;

  const bool is_text = type.id == iceberg::TypeId::kString;
  if (mode.bound_length && (is_text || type.id == iceberg::TypeId::kBinary)) {
    metrics.lower_bound = shorten_lower_bound(summary.min.as_bytes(), *mode.bound_length, is_text);
    metrics.upper_bound = shorten_upper_bound(summary.max.as_bytes(), *mode.bound_length, is_text);
  } else {
    metrics.lower_bound = iceberg::encode_value(summary.min, type);
    metrics.upper_bound = iceberg::encode_value(summary.max, type);
  }
  return metrics;
}

}  // namespace

FileBuilder::FileBuilder(const Format& format, io::Storage& storage, iceberg::DataFile file)
    : format_(format),
      storage_(storage),
      file_(std::move(file)),
      metadata_(::parquet::FileMetaDataBuilder::Make(&format.descriptor(), format.properties())),
      page_index_(::parquet::PageIndexBuilder::Make(&format.descriptor())),
      summaries_(format.leaves().size()),
      column_sizes_(format.leaves().size()) {}

FileBuilder::~FileBuilder() {
  if (finished_ || !stream_) return;
  std::ignore = stream_->Abort();
  stream_.reset();
  io::try_remove(storage_, file_.path);
}

void FileBuilder::write(const std::shared_ptr<arrow::Buffer>& bytes) {
  check(stream_->Write(bytes), "writing " + file_.path);
  file_.file_size += bytes->size();
}

void FileBuilder::append(EncodedRowGroup group) {
  if (!stream_) {
    stream_ = storage_.create(file_.path);
    write(std::make_shared<arrow::Buffer>(kMagic));
  }
  bytes_ += group.bytes();
  file_.record_count += group.rows;
  file_.split_offsets.push_back(file_.file_size);
  ::parquet::RowGroupMetaDataBuilder& metadata = *metadata_->AppendRowGroup();
  page_index_->AppendRowGroup();
  int64_t uncompressed_size = 0;
  for (size_t leaf = 0; leaf < group.chunks.size(); ++leaf) {
    uncompressed_size += group.chunks[leaf].uncompressed_size;
    append_chunk(static_cast<int>(leaf), std::move(group.chunks[leaf]), *metadata.NextColumnChunk());
  }
  metadata.set_num_rows(group.rows);
  metadata.Finish(uncompressed_size);
}

void FileBuilder::append_chunk(int leaf, EncodedChunk chunk,
                               ::parquet::ColumnChunkMetaDataBuilder& metadata) {
  const int64_t start = file_.file_size;
  write(chunk.bytes);
  summaries_[leaf].merge(chunk.summary);
  column_sizes_[leaf] += chunk.bytes->size();

  ::parquet::ColumnIndexBuilder& column_index = *page_index_->GetColumnIndexBuilder(leaf);
  ::parquet::OffsetIndexBuilder& offset_index = *page_index_->GetOffsetIndexBuilder(leaf);
  for (const EncodedPage& page : chunk.pages) {
    column_index.AddPage(page.statistics, {});
    offset_index.AddPage(page.offset, page.size, page.first_row);
  }
  column_index.Finish();
  offset_index.Finish(start);

  const bool has_dictionary = chunk.encoding == ::parquet::Encoding::RLE_DICTIONARY;
  std::map<::parquet::Encoding::type, int32_t> dictionary_pages;
  if (has_dictionary) dictionary_pages[::parquet::Encoding::PLAIN] = 1;
  if (chunk.statistics.is_set()) metadata.SetStatistics(chunk.statistics);
  metadata.Finish(chunk.summary.value_count, has_dictionary ? start : 0, -1,
                  start + chunk.pages.front().offset, chunk.bytes->size(), chunk.uncompressed_size,
                  has_dictionary, false, dictionary_pages,
                  {{chunk.encoding, static_cast<int32_t>(chunk.pages.size())}});
  if (chunk.bloom_filter) {
    const auto row_group = static_cast<int32_t>(file_.split_offsets.size() - 1);
    bloom_filters_.emplace_back(::parquet::ColumnChunkId{row_group, leaf}, std::move(chunk.bloom_filter));
  }
}

std::shared_ptr<arrow::Buffer> FileBuilder::make_footer() {
  FooterStream footer(file_.file_size);
  ::parquet::IndexLocations bloom_locations;
  for (const auto& [chunk, filter] : bloom_filters_) {
    const int64_t offset = *footer.Tell();
    filter->WriteTo(&footer);
    bloom_locations.push_back({chunk, {offset, static_cast<int32_t>(*footer.Tell() - offset)}});
  }
  page_index_->Finish();
  const auto indexes = page_index_->WriteTo(&footer);
  metadata_->SetIndexLocations(::parquet::IndexKind::kBloomFilter, bloom_locations);
  metadata_->SetIndexLocations(::parquet::IndexKind::kColumnIndex, indexes.column_index_locations);
  metadata_->SetIndexLocations(::parquet::IndexKind::kOffsetIndex, indexes.offset_index_locations);
  ::parquet::WriteFileMetaData(*metadata_->Finish(), &footer);
  return footer.finish();
}

iceberg::DataFile FileBuilder::finish() {
  write(make_footer());
  check(stream_->Close(), "writing " + file_.path);
  for (size_t i = 0; i < summaries_.size(); ++i) {
    const Leaf& leaf = format_.leaves()[i];
    if (leaf.settings.metrics.counts) {
      file_.metrics[leaf.field().id] = metrics_of(leaf, summaries_[i], column_sizes_[i]);
    }
  }
  finished_ = true;
  return std::move(file_);
}

}  // namespace skipstone::parquet
