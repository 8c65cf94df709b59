#include "write/row_store.h"

#include <arrow/api.h>
#include <arrow/io/api.h>
#include <arrow/ipc/api.h>

#include "base/allocators.h"
#include "base/error.h"
#include "base/text.h"
#include "iceberg/types/schema.h"
#include "write/limits.h"

namespace skipstone::write {
namespace {

using Block = PendingRows::Block;
using Piece = PendingRows::Piece;

// Arrow's objects for one column of one batch, which outweigh the values where there are thousands.
constexpr int64_t kColumnOverheadBytes = 640;
constexpr int64_t kSpilledBlockBytes = int64_t{4} << 20;
constexpr int64_t kWriteBufferBytes = int64_t{32} << 10;
// A file takes one write at a time, so threads spill to several.
constexpr int kMaxSpillFiles = 16;
constexpr int kMaxArrowNesting = 2 * iceberg::kMaxNesting + 2;  // a map is two levels

}  // namespace

struct PendingRows::Block {
  // In memory:
  Batch batch;
  std::unique_ptr<MemoryReservation> reservation;
  std::shared_ptr<std::atomic<int64_t>> held_bytes;
  // Or in a file:
  const RowStore::SpillFile* file = nullptr;
  std::string widths;  // see Narrower
  int64_t file_offset = 0;
  int64_t file_size = 0;

  ~Block() {
    if (reservation) *held_bytes -= reservation->bytes();
  }
};

// One thread writes at a time. Any may read.
class RowStore::SpillFile {
 public:
  explicit SpillFile(const std::filesystem::path& folder) : doing_("spilling rows to " + folder.string()) {
    std::error_code reported_by_open;
    std::filesystem::create_directories(folder, reported_by_open);
    const std::filesystem::path path = folder / ("skipstone-spill-" + random_uuid());
    const auto output = check(arrow::io::FileOutputStream::Open(path), doing_);
    output_ = check(
        arrow::io::BufferedOutputStream::Create(kWriteBufferBytes, arrow::default_memory_pool(), output),
        doing_);
    input_ = check(arrow::io::ReadableFile::Open(path), doing_);
    std::filesystem::remove(path);
  }

  std::shared_ptr<const Block> write(const arrow::RecordBatch& batch) {
    arrow::ipc::IpcWriteOptions options;
    options.max_recursion_depth = kMaxArrowNesting;
    options.use_threads = false;
    arrow::ipc::IpcPayload payload;
    check(arrow::ipc::GetRecordBatchPayload(batch, options, &payload), doing_);

    auto block = std::make_shared<Block>();
    block->file = this;
    block->widths = Narrower::widths_of(batch);
    block->file_offset = check(output_->Tell(), doing_);
    int32_t metadata_size = 0;
    check(arrow::ipc::WriteIpcPayload(payload, options, output_.get(), &metadata_size), doing_);
    check(output_->Flush(), doing_);
    block->file_size = metadata_size + payload.body_length;
    return block;
  }

  void read_ahead(const Block& block) const {
    check(input_->WillNeed({{block.file_offset, block.file_size}}), doing_);
  }

  Batch read(const Block& block, const Narrower& narrower) const {
    arrow::io::BufferReader bytes(check(input_->ReadAt(block.file_offset, block.file_size), doing_));
    arrow::ipc::IpcReadOptions options;
    options.max_recursion_depth = kMaxArrowNesting;
    options.use_threads = false;
    const arrow::ipc::DictionaryMemo no_dictionaries;
    return check(
        arrow::ipc::ReadRecordBatch(narrower.schema_of(block.widths), &no_dictionaries, options, &bytes),
        doing_);
  }

 private:
  std::string doing_;
  std::shared_ptr<arrow::io::OutputStream> output_;
  std::shared_ptr<arrow::io::ReadableFile> input_;
};

void PendingRows::append(Piece piece) {
  rows += piece.rows;
  bytes += piece.bytes;
  pieces.push_back(std::move(piece));
}

PendingRows PendingRows::take_front(int64_t count) {
  PendingRows front;
  while (front.rows < count && !pieces.empty()) {
    Piece& rest = pieces.front();
    Piece piece = rest;
    piece.rows = std::min(rest.rows, count - front.rows);
    piece.bytes = rest.bytes * piece.rows / rest.rows;
    rest = {rest.block, rest.offset + piece.rows, rest.rows - piece.rows, rest.bytes - piece.bytes};
    if (rest.rows == 0) pieces.pop_front();
    front.append(std::move(piece));
  }
  rows -= front.rows;
  bytes -= front.bytes;
  return front;
}

std::vector<PendingRows> PendingRows::cut(int64_t max_rows, int64_t max_bytes) const {
  std::vector<PendingRows> parts;
  for (PendingRows rest = *this; rest.rows > 0;) {
    const int64_t count = std::max((rest.rows - 1) / max_rows, (rest.bytes - 1) / max_bytes) + 1;
    int64_t length = (rest.rows + count - 1) / count;
    // PendingRows may be far larger in one stretch than in the others.
    int64_t rows_seen = 0;
    int64_t bytes_seen = 0;
    for (auto piece = rest.pieces.begin(); rows_seen < length && bytes_seen < max_bytes; ++piece) {
      rows_seen += piece->rows;
      bytes_seen += piece->bytes;
    }
    parts.push_back(rest.take_front(std::min(length, rows_seen)));
  }
  return parts;
}

std::vector<PendingRows> PendingRows::cut_between_pieces(int64_t max_rows, int64_t max_bytes) const {
  std::vector<PendingRows> parts;
  for (const Piece& piece : pieces) {
    if (parts.empty() || parts.back().rows + piece.rows > max_rows ||
        parts.back().bytes + piece.bytes > max_bytes)
      parts.emplace_back();
    parts.back().append(piece);
  }
  return parts;
}

RowStore::RowStore(std::shared_ptr<arrow::Schema> schema, Resources resources)
    : narrower_(std::move(schema)), resources_(std::move(resources)) {}
RowStore::~RowStore() = default;

RowStore::Bin RowStore::add_bins(size_t count) {
  const std::scoped_lock lock(mutex_);
  bins_.resize(bins_.size() + count);
  return bins_.size() - count;
}

void RowStore::add(const Batch& batch, int64_t bytes, std::span<const Slice> slices) {
  const int64_t held = bytes_of(*batch) + (batch->num_columns() * kColumnOverheadBytes) +
                       static_cast<int64_t>(slices.size() * sizeof(Piece));
  // Strings and lists are measured slice by slice, since a layout may put all the long ones in one bin.
  std::vector<const arrow::ArrayData*> uneven;
  for (const auto& column : batch->column_data()) {
    if (column->type->bit_width() < 0) uneven.push_back(column.get());
  }
  const auto uneven_bytes = [&](int64_t offset, int64_t rows) {
    int64_t sum = 0;
    for (const arrow::ArrayData* column : uneven) sum += bytes_of(*column, offset, rows);
    return sum;
  };
  const int64_t even_bytes = std::max<int64_t>(bytes - uneven_bytes(0, batch->num_rows()), 0);

  auto block = std::make_shared<Block>();
  block->batch = batch;
  block->held_bytes = held_bytes_;
  block->reservation = std::make_unique<MemoryReservation>(resources_.memory);

  const std::scoped_lock lock(mutex_);
  for (const Slice& slice : slices) {
    bins_[slice.bin].append(
        {block, slice.offset, slice.rows,
         (even_bytes * slice.rows / batch->num_rows()) + uneven_bytes(slice.offset, slice.rows)});
  }
  if (*held_bytes_ + held <= Limits(resources_).waiting_bytes && block->reservation->try_grow(held)) {
    *held_bytes_ += held;
  } else {
    spill();
  }
}

void RowStore::spill() {
  while (std::ssize(files_) < std::clamp(resources_.threads, 1, kMaxSpillFiles)) {
    files_.push_back(std::make_unique<SpillFile>(resources_.temp_dir));
  }
  std::atomic<size_t> next_bin = 0;
  parallel_for(resources_.workers(), files_.size(), [&](size_t file) {
    for (size_t bin = next_bin++; bin < bins_.size(); bin = next_bin++) spill(bins_[bin], *files_[file]);
  });
  trim_allocators(*resources_.memory);
}

void RowStore::make_room_to_split(int64_t bin_bytes) {
  const std::scoped_lock lock(mutex_);
  const auto is_large = [&](const PendingRows& bin) { return bin.bytes > bin_bytes; };
  if (!files_.empty() && *held_bytes_ > 0 && std::ranges::any_of(bins_, is_large)) spill();
}

void RowStore::spill(PendingRows& bin, SpillFile& file) {
  // What is in memory came after whatever was spilled before.
  PendingRows held;
  for (; !bin.pieces.empty() && bin.pieces.back().block->batch; bin.pieces.pop_back()) {
    held.rows += bin.pieces.back().rows;
    held.bytes += bin.pieces.back().bytes;
    held.pieces.push_front(std::move(bin.pieces.back()));
  }
  for (const PendingRows& part : held.cut(held.rows, kSpilledBlockBytes)) {
    resources_.progress->throw_if_cancelled();
    bin.pieces.push_back(
        {file.write(*narrower_.joined_narrow(stretches_of(part))), 0, part.rows, part.bytes});
  }
}

PendingRows RowStore::take(Bin bin) {
  const std::scoped_lock lock(mutex_);
  return std::exchange(bins_[bin], {});
}

PendingRows RowStore::take_surplus(Bin bin, int64_t rows, int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  PendingRows& all = bins_[bin];
  if (all.rows == 0) return {};
  rows = std::clamp<int64_t>(static_cast<int64_t>(static_cast<double>(bytes) / all.row_bytes()), 1, rows);
  return all.rows > rows + rows / 2 ? all.take_front(rows) : PendingRows();
}

std::vector<Stretch> RowStore::stretches_of(const PendingRows& rows) const {
  std::vector<Stretch> stretches;
  stretches.reserve(rows.pieces.size());
  for (const Piece& piece : rows.pieces) {
    stretches.push_back(
        {piece.block->batch ? piece.block->batch : piece.block->file->read(*piece.block, narrower_),
         piece.offset, piece.rows});
  }
  return stretches;
}

void RowStore::read_ahead(const PendingRows& rows) {
  for (const Piece& piece : rows.pieces) {
    if (piece.block->file != nullptr) piece.block->file->read_ahead(*piece.block);
  }
}

Batch RowStore::load(const PendingRows& rows) const { return narrower_.joined(stretches_of(rows)); }

}  // namespace skipstone::write
