#include "parquet/read/file_reader.h"

#include <arrow/util/key_value_metadata.h>
#include <parquet/bloom_filter.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>

#include "base/error.h"
#include "io/location.h"
#include "parquet/read/footer_stats.h"

namespace skipstone::parquet {

using ::parquet::arrow::SchemaField;

class Footer {
 public:
  enum class Part : uint64_t {
    kChunks,
    kGroupStats,
    kLocations,
    kPageStats,
    kBloomFilter,
    kDictionary,
    kIndexBlock
  };

  struct Key {
    Part part;
    int leaf;
    int row_group = 0;
    const iceberg::Type* type = nullptr;
    bool without_nans = false;

    uint64_t packed() const {
      const uint64_t form =
          type == nullptr ? 0
                          : (static_cast<uint64_t>(type->id) << 3) | static_cast<uint64_t>(cell_type(*type));
      return (static_cast<uint64_t>(row_group) << 36) | (static_cast<uint64_t>(leaf) << 12) | (form << 4) |
             (static_cast<uint64_t>(part) << 1) | static_cast<uint64_t>(without_nans);
    }
  };

  // `make(bytes)` runs unlocked, so two threads may both run it; the first result stands. It may be null.
  template <typename T, typename Make>
  const T* remember(const Key& key, Make make) const {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto found = parts_.find(key.packed()); found != parts_.end()) {
        return static_cast<const T*>(found->second.get());
      }
    }
    int64_t size = 0;
    std::shared_ptr<const T> part = make(size);
    const std::scoped_lock lock(mutex_);
    const auto [entry, added] = parts_.try_emplace(key.packed(), std::move(part));
    if (added) bytes += size + kEntryBytes;
    return static_cast<const T*>(entry->second.get());
  }

  std::shared_ptr<::parquet::FileMetaData> metadata;
  int64_t file_size = 0;
  ::parquet::arrow::SchemaManifest columns;
  std::unordered_map<int, const SchemaField*> columns_by_id;
  std::vector<int64_t> first_rows;
  mutable std::atomic<int64_t> bytes = 0;

 private:
  static constexpr int64_t kEntryBytes = 128;

  mutable std::mutex mutex_;
  mutable std::unordered_map<uint64_t, std::shared_ptr<const void>> parts_;
};

namespace {

using Part = Footer::Part;

constexpr int64_t kSmallDictionaryBytes = int64_t{64} << 10;
constexpr int64_t kParsedBytesPerChunk = 900;
constexpr int64_t kMaxHeaderBytes = int64_t{16} << 20;
constexpr int64_t kUsualHeaderBytes = 256;

constexpr int64_t kIndexBlockBytes = int64_t{1} << 20;

struct IndexBlock {
  mutable std::mutex mutex;
  mutable std::shared_ptr<arrow::Buffer> bytes;
};

struct DictionarySlot {
  mutable std::mutex mutex;
  mutable std::weak_ptr<const Dictionary> shared;
  mutable std::shared_ptr<const Dictionary> kept;
};

void index_by_id(const SchemaField& column, std::unordered_map<int, const SchemaField*>& by_id) {
  if (const auto& metadata = column.field->metadata()) {
    const auto id = metadata->Get("PARQUET:field_id");
    if (id.ok()) by_id.try_emplace(std::stoi(*id), &column);
  }
  for (const SchemaField& child : column.children) index_by_id(child, by_id);
}

std::shared_ptr<const Footer> read_footer(const std::shared_ptr<arrow::io::RandomAccessFile>& input) {
  auto footer = std::make_shared<Footer>();
  footer->file_size = check(input->GetSize());
  footer->metadata = ::parquet::ReadMetaData(input);
  const ::parquet::FileMetaData& metadata = *footer->metadata;
  if (metadata.is_encryption_algorithm_set()) fail(ErrorKind::kUnsupported, "encrypted files cannot be read");
  check(::parquet::arrow::SchemaManifest::Make(metadata.schema(), nullptr, arrow_reader_properties(),
                                               &footer->columns));
  for (const SchemaField& column : footer->columns.schema_fields) index_by_id(column, footer->columns_by_id);
  footer->first_rows = {0};
  for (int row_group = 0; row_group < metadata.num_row_groups(); ++row_group) {
    const int64_t rows = metadata.RowGroup(row_group)->num_rows();
    if (rows < 0 || rows > INT32_MAX) fail(ErrorKind::kCorrupt, "a row group declares {} rows", rows);
    footer->first_rows.push_back(footer->first_rows.back() + rows);
  }
  footer->bytes =
      metadata.size() + (kParsedBytesPerChunk * metadata.num_columns() * (metadata.num_row_groups() + 1));
  return footer;
}

const DictionarySlot& dictionary_slot(const Footer& footer, int row_group, int leaf,
                                      const Conversion& conversion) {
  return *footer.remember<DictionarySlot>({Part::kDictionary, leaf, row_group, &conversion.type()},
                                          [](int64_t&) { return std::make_shared<DictionarySlot>(); });
}

bool is_all_coded(const ::parquet::ColumnChunkMetaData& chunk) {
  const auto coded = [](::parquet::Encoding::type encoding) {
    return encoding == ::parquet::Encoding::RLE_DICTIONARY ||
           encoding == ::parquet::Encoding::PLAIN_DICTIONARY;
  };
  const auto& counts = chunk.encoding_stats();
  return !counts.empty() && std::ranges::all_of(counts, [&](const ::parquet::PageEncodingStats& pages) {
    return pages.page_type == ::parquet::PageType::DICTIONARY_PAGE || coded(pages.encoding);
  });
}

ColumnChunk describe_chunk(const Footer& footer, int row_group, int leaf) {
  const auto group = footer.metadata->RowGroup(row_group);
  const auto stored = group->ColumnChunk(leaf);
  const auto range = [&](int64_t offset, int64_t size) {
    if (offset < 0 || size < 0 || size > footer.file_size - offset) {
      fail(ErrorKind::kCorrupt, "its footer points past the end of the file");
    }
    return ByteRange{offset, offset + size};
  };
  ColumnChunk chunk{.data_offset = stored->data_page_offset(),
                    .value_count = stored->num_values(),
                    .codec = stored->compression()};
  if (group->num_rows() == 0) return chunk;
  const int64_t dictionary = stored->has_dictionary_page() ? stored->dictionary_page_offset() : 0;
  chunk.bytes = range(dictionary > 0 ? std::min(dictionary, chunk.data_offset) : chunk.data_offset,
                      stored->total_compressed_size());
  // Early versions of parquet-mr left the dictionary's header out of the size.
  if (footer.metadata->writer_version().VersionLt(
          ::parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION())) {
    chunk.bytes.end = std::min(chunk.bytes.end + kUsualHeaderBytes, footer.file_size);
  }
  chunk.all_coded = is_all_coded(*stored);
  if (const auto at = stored->GetColumnIndexLocation()) chunk.column_index = range(at->offset, at->length);
  if (const auto at = stored->GetOffsetIndexLocation()) chunk.offset_index = range(at->offset, at->length);
  if (const auto at = stored->bloom_filter_offset()) {
    chunk.bloom_filter = range(*at, stored->bloom_filter_length().value_or(footer.file_size - *at));
  }
  return chunk;
}

}  // namespace

::parquet::ArrowReaderProperties arrow_reader_properties() {
  ::parquet::ArrowReaderProperties properties;
  properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  properties.set_arrow_extensions_enabled(false);
  properties.set_pre_buffer(false);
  return properties;
}

FileReader::FileReader(std::shared_ptr<io::Storage> storage, std::string location, int64_t size_hint)
    : storage_(std::move(storage)),
      location_(std::move(location)),
      is_remote_(!io::is_local(location_)),
      cache_key_(fmt::format("{}:{}", size_hint, location_)),
      footer_(storage_->cache()->find<Footer>(cache_key_)) {
  if (footer_) {
    cached_bytes_ = footer_->bytes;
    return;
  }
  if (is_remote_ && size_hint > 0) {
    try {
      footer_ = read_footer(storage_->open_sized(location_, size_hint));
      return;
    } catch (const std::exception&) {
      // Some writers record a wrong size. Any other cause shows again below.
      input_ = storage_->open(location_);
    }
  }
  const auto& opened = input();
  try {
    footer_ = read_footer(opened);
  } catch (...) {
    rethrow_with_location();
  }
}

FileReader::~FileReader() {
  if (footer_->bytes != cached_bytes_) storage_->cache()->insert(cache_key_, footer_, footer_->bytes);
}

void FileReader::rethrow_with_location() const {
  try {
    throw;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(location_) != std::string_view::npos) throw;
    fail(error.kind(), "Cannot read {}: {}", location_, error.what());
  } catch (const ::parquet::ParquetStatusException& error) {
    if (carries_error(error.status())) check(error.status());
    const bool failed_io = error.status().IsIOError();
    fail(failed_io ? ErrorKind::kIo : ErrorKind::kCorrupt, "Cannot read {}: {}", location_,
         error.status().message());
  } catch (const ::parquet::ParquetException& error) {
    fail(ErrorKind::kCorrupt, "Cannot read {}: {}", location_, error.what());
  }
}

const std::shared_ptr<::parquet::FileMetaData>& FileReader::metadata() const { return footer_->metadata; }

const ::parquet::arrow::SchemaManifest& FileReader::columns() const { return footer_->columns; }

const std::unordered_map<int, const SchemaField*>& FileReader::columns_by_id() const {
  return footer_->columns_by_id;
}

const std::vector<int64_t>& FileReader::first_rows() const { return footer_->first_rows; }

const std::shared_ptr<arrow::io::RandomAccessFile>& FileReader::input() const {
  const std::scoped_lock lock(input_mutex_);
  if (!input_)
    input_ = footer_ ? storage_->open_sized(location_, footer_->file_size) : storage_->open(location_);
  return input_;
}

const uint8_t* FileReader::read(ByteRange range, Scratch& into) const {
  uint8_t* out = into.reserve(range.size());
  const int64_t got = is_remote_ ? fetched_.read(*input(), range, out)
                                 : check(input()->ReadAt(range.begin, range.size(), out));
  if (got != range.size()) fail(ErrorKind::kCorrupt, "the file is shorter than its footer says");
  return out;
}

FetchedRanges::Hold FileReader::fetch(const std::vector<ByteRange>& ranges) const {
  return is_remote_ ? fetched_.start(input(), ranges, storage_->background()) : FetchedRanges::Hold();
}

// Page indexes are many and small, and lie together before the footer. A remote file's come in large blocks.
const uint8_t* FileReader::read_index(ByteRange range, Scratch& into) const {
  if (!is_remote_) return read(range, into);
  const ColumnChunk& first = chunk(0, 0);
  const int64_t start = (first.column_index.size() > 0 ? first.column_index : first.offset_index).begin;
  const int64_t end = footer_->file_size - metadata()->size();
  if (start == 0 || range.begin < start || range.end > end) return read(range, into);
  uint8_t* out = into.reserve(range.size());
  for (int64_t at = range.begin; at < range.end;) {
    const int64_t number = (at - start) / kIndexBlockBytes;
    const int64_t block_begin = start + (number * kIndexBlockBytes);
    const int64_t block_end = std::min(block_begin + kIndexBlockBytes, end);
    const IndexBlock& block =
        *footer_->remember<IndexBlock>({Part::kIndexBlock, 0, static_cast<int>(number)}, [&](int64_t& bytes) {
          bytes = block_end - block_begin;
          return std::make_shared<IndexBlock>();
        });
    const std::scoped_lock lock(block.mutex);
    if (!block.bytes) block.bytes = check(input()->ReadAt(block_begin, block_end - block_begin));
    if (block.bytes->size() != block_end - block_begin) return read(range, into);
    const int64_t count = std::min(block_end, range.end) - at;
    std::memcpy(out + (at - range.begin), block.bytes->data() + (at - block_begin), count);
    at += count;
  }
  return out;
}

const ColumnChunk& FileReader::chunk(int row_group, int leaf) const {
  const auto* chunks =
      footer_->remember<std::vector<ColumnChunk>>({Part::kChunks, leaf}, [&](int64_t& bytes) {
        auto all = std::make_shared<std::vector<ColumnChunk>>();
        for (int group = 0; group < metadata()->num_row_groups(); ++group) {
          all->push_back(describe_chunk(*footer_, group, leaf));
        }
        bytes = static_cast<int64_t>(all->capacity() * sizeof(ColumnChunk));
        return all;
      });
  return (*chunks)[row_group];
}

const prune::ColumnIndex& FileReader::row_group_stats(int leaf, const iceberg::Type& type,
                                                      bool without_nans) const {
  const Footer::Key key{Part::kGroupStats, leaf, 0, &type, without_nans};
  return *footer_->remember<prune::ColumnIndex>(key, [&](int64_t& bytes) {
    auto index = std::make_shared<prune::ColumnIndex>(type.value_kind());
    for (int group = 0; group < metadata()->num_row_groups(); ++group) {
      prune::ColumnSummary summary = chunk_summary(*metadata(), group, leaf, type);
      if (without_nans) summary.nan_count = 0;
      index->append(summary);
    }
    bytes = index->memory_bytes();
    return index;
  });
}

const PageLocations* FileReader::page_locations(int row_group, int leaf) const {
  const auto make = [&](int64_t& bytes) -> std::shared_ptr<PageLocations> {
    const ColumnChunk& stored = chunk(row_group, leaf);
    if (stored.offset_index.size() == 0) return nullptr;
    Scratch scratch;
    const auto index =
        ::parquet::OffsetIndex::Make(read_index(stored.offset_index, scratch), stored.offset_index.size(),
                                     ::parquet::default_reader_properties());
    auto pages = std::make_shared<PageLocations>();
    for (const ::parquet::PageLocation& page : index->page_locations()) {
      if (page.offset < stored.bytes.begin || page.compressed_page_size <= 0 ||
          page.compressed_page_size > stored.bytes.end - page.offset) {
        return nullptr;
      }
      pages->first_rows.push_back(page.first_row_index);
      pages->bytes.push_back({page.offset, page.offset + page.compressed_page_size});
    }
    pages->first_rows.push_back(first_rows()[row_group + 1] - first_rows()[row_group]);
    if (pages->first_rows[0] != 0 || !std::ranges::is_sorted(pages->first_rows)) return nullptr;
    bytes = std::ssize(pages->first_rows) * 48;
    return pages;
  };
  return footer_->remember<PageLocations>({Part::kLocations, leaf, row_group}, make);
}

const prune::ColumnIndex* FileReader::page_stats(int row_group, int leaf, const iceberg::Type& type,
                                                 bool without_nans) const {
  const auto make = [&](int64_t& bytes) -> std::shared_ptr<prune::ColumnIndex> {
    const ByteRange range = chunk(row_group, leaf).column_index;
    const PageLocations* pages = range.size() == 0 ? nullptr : page_locations(row_group, leaf);
    if (pages == nullptr || !has_sound_bounds(*metadata(), leaf)) return nullptr;
    const ::parquet::ColumnDescriptor& column = *metadata()->schema()->Column(leaf);
    Scratch scratch;
    const auto stored = ::parquet::ColumnIndex::Make(column, read_index(range, scratch), range.size(),
                                                     ::parquet::default_reader_properties());
    if (stored->null_pages().size() != pages->bytes.size()) return nullptr;
    const Conversion conversion(column, type);
    auto index = std::make_shared<prune::ColumnIndex>(type.value_kind());
    for (size_t page = 0; page < pages->bytes.size(); ++page) {
      prune::ColumnSummary summary{.row_count = pages->first_rows[page + 1] - pages->first_rows[page]};
      if (without_nans) summary.nan_count = 0;
      if (stored->has_null_counts()) summary.null_count = std::max<int64_t>(stored->null_counts()[page], -1);
      if (column.max_definition_level() == 0) summary.null_count = 0;
      // A page that is called NULL without the count to prove it may only lack bounds.
      if (!stored->null_pages()[page]) {
        summary.min = conversion.from_plain(stored->encoded_min_values()[page]);
        summary.max = conversion.from_plain(stored->encoded_max_values()[page]);
      } else if (summary.null_count != summary.row_count) {
        summary.null_count = prune::kUnknownCount;
      }
      index->append(summary);
    }
    bytes = index->memory_bytes();
    return index;
  };
  return footer_->remember<prune::ColumnIndex>({Part::kPageStats, leaf, row_group, &type, without_nans},
                                               make);
}

const ::parquet::BloomFilter* FileReader::bloom_filter(int row_group, int leaf) const {
  const ByteRange range = chunk(row_group, leaf).bloom_filter;
  if (range.size() == 0) return nullptr;
  return footer_->remember<::parquet::BloomFilter>(
      {Part::kBloomFilter, leaf, row_group}, [&](int64_t& bytes) {
        const auto stream = check(arrow::io::RandomAccessFile::GetStream(input(), range.begin, range.size()));
        auto filter =
            std::make_shared<::parquet::BlockSplitBloomFilter>(::parquet::BlockSplitBloomFilter::Deserialize(
                ::parquet::default_reader_properties(), stream.get()));
        bytes = filter->GetBitsetSize();
        return filter;
      });
}

std::shared_ptr<const Dictionary> FileReader::dictionary(int row_group, int leaf,
                                                         const Conversion& conversion) const {
  const DictionarySlot& slot = dictionary_slot(*footer_, row_group, leaf, conversion);
  const std::scoped_lock lock(slot.mutex);
  if (auto held = slot.shared.lock()) return held;
  const ColumnChunk& stored = chunk(row_group, leaf);
  PageFetcher fetcher;
  auto dictionary =
      Page::read_dictionary(fetcher.page(*this, stored, stored.bytes.begin, stored.data_offset), conversion);
  slot.shared = dictionary;
  if (dictionary->memory_bytes() <= kSmallDictionaryBytes) {
    slot.kept = dictionary;
    footer_->bytes += dictionary->memory_bytes();
  }
  return dictionary;
}

bool FileReader::holds_dictionary(int row_group, int leaf, const Conversion& conversion) const {
  const DictionarySlot& slot = dictionary_slot(*footer_, row_group, leaf, conversion);
  const std::scoped_lock lock(slot.mutex);
  return !slot.shared.expired();
}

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
      const auto header =
          parse_page_header({bytes_.as() + (offset - held_.begin), bytes_.as() + held_.size()});
      if (header && header->stored_bytes <= chunk.bytes.end - offset - header->header_bytes) return *header;
      if (header || held_.end == chunk.bytes.end || held_.end - offset > kMaxHeaderBytes) {
        fail(ErrorKind::kCorrupt, "a page runs past the end of its column");
      }
      end = std::min(std::max(end, offset + (4 * (held_.end - offset))), chunk.bytes.end);
    }
    fetch(file, {offset, end});
  }
}

StoredPage PageFetcher::page(const FileReader& file, const ColumnChunk& chunk, int64_t offset,
                             int64_t ahead) {
  const PageHeader found = header(file, chunk, offset, ahead);
  const ByteRange body{offset + found.header_bytes, offset + found.header_bytes + found.stored_bytes};
  if (!holds(body)) fetch(file, {body.begin, std::clamp(ahead, body.end, chunk.bytes.end)});
  return {found, bytes_.as() + (body.begin - held_.begin), chunk.codec};
}

}  // namespace skipstone::parquet
