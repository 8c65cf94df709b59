#include "ingest/text/text_file.h"

#include <arrow/io/buffered.h>
#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/util/compression.h>
#include <iconv.h>

#include <cerrno>
#include <filesystem>
#include <tuple>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

using arrow::Compression;
using namespace std::string_view_literals;

constexpr int64_t kBlockBytes = 256 << 10;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

std::shared_ptr<arrow::io::ReadableFile> open_file(const InputFile& file) {
  return check(arrow::io::ReadableFile::Open(file.path), "Reading " + file.name);
}

std::string first_bytes(const InputFile& file) {
  return check(open_file(file)->Read(10), "Reading " + file.name)->ToString();
}

}  // namespace

Compression::type compression_of(const InputFile& file) {
  const std::string start = first_bytes(file);
  if (start.starts_with("\x1F\x8B")) return Compression::GZIP;
  if (start.starts_with("\x28\xB5\x2F\xFD")) return Compression::ZSTD;
  if (start.starts_with("\x04\x22\x4D\x18")) return Compression::LZ4_FRAME;
  if (start.starts_with("BZh") && start.ends_with("1AY&SY")) return Compression::BZ2;
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0")) {
    fail(ErrorKind::kUnsupported, "{} is a zip archive or a spreadsheet. Unpack it, or save it as CSV",
         file.name);
  }
  if (start.starts_with("\xFD\x37zXZ\0"sv)) {
    fail(ErrorKind::kUnsupported, "{} is compressed with xz. Pipe it in through `xz -dc`", file.name);
  }
  return Compression::UNCOMPRESSED;
}

FileFormat format_of(const InputFile& file) {
  std::filesystem::path name = to_lower(file.name);
  if (name.extension() == ".parquet" || first_bytes(file).starts_with("PAR1\x15"))
    return FileFormat::kParquet;
  if (compression_of(file) != Compression::UNCOMPRESSED) name = name.stem();
  const std::string extension = name.extension();
  if (extension == ".csv" || extension == ".tsv") return FileFormat::kCsv;
  if (extension == ".json" || extension == ".jsonl" || extension == ".ndjson") return FileFormat::kJson;
  TextStream stream(file);
  const std::string_view text = stream.read();
  if (text.starts_with("PAR1\x15")) return FileFormat::kParquet;
  const size_t first = text.find_first_not_of(" \t\r\n[");
  return first != std::string_view::npos && text[first] == '{' ? FileFormat::kJson : FileFormat::kCsv;
}

TextStream::TextStream(const InputFile& file)
    : name_(file.name),
      compression_(compression_of(file)),
      input_(open_file(file)),
      encoding_(to_lower(file.encoding)) {
  if (compression_ != Compression::UNCOMPRESSED) {
    codec_ = check(arrow::util::Codec::Create(compression_));
    input_ = check(arrow::io::CompressedInputStream::Make(codec_.get(), input_));
  }
  read_raw();
  if (encoding_.empty() && (raw_.starts_with("\xFF\xFE") || raw_.starts_with("\xFE\xFF")))
    encoding_ = "utf-16";
  if (encoding_.empty() || encoding_ == "utf-8") return;
  if (encoding_ == "latin-1") encoding_ = "latin1";  // DuckDB's spelling, which iconv lacks
  iconv_t decoder = iconv_open("utf-8", encoding_.c_str());
  if (reinterpret_cast<intptr_t>(decoder) == -1)
    fail(ErrorKind::kInvalidInput, "Unknown encoding {}", file.encoding);
  decoder_ = decoder;
}

TextStream::~TextStream() {
  if (decoder_ != nullptr) iconv_close(static_cast<iconv_t>(decoder_));
}

bool TextStream::is_native() const {
  // DuckDB takes a compressed file that is cut short for a shorter one, so those are unpacked here.
  return decoder_ == nullptr && compression_ == Compression::UNCOMPRESSED;
}

void TextStream::read_raw() {
  const size_t kept = raw_.size();
  raw_.resize(kept + kBlockBytes);
  const arrow::Result<int64_t> count = input_->Read(kBlockBytes, raw_.data() + kept);
  if (!count.ok()) fail(ErrorKind::kCorrupt, "Cannot read {}: {}", name_, count.status().message());
  raw_.resize(kept + *count);
}

std::string_view TextStream::decode() {
  text_.resize(raw_.size() * 4);
  char* in = raw_.data();
  char* out = text_.data();
  size_t in_left = raw_.size();
  size_t out_left = text_.size();
  const bool stopped = iconv(static_cast<iconv_t>(decoder_), &in, &in_left, &out, &out_left) == size_t(-1);
  // A character that the block cuts in two waits for the next one.
  if (stopped && (errno != EINVAL || in_left == raw_.size())) {
    fail(ErrorKind::kInvalidInput, "{} is not {} text. Name its encoding with --encoding", name_, encoding_);
  }
  raw_.erase(0, raw_.size() - in_left);
  return {text_.data(), text_.size() - out_left};
}

std::string_view TextStream::read() {
  if (started_) read_raw();
  std::string_view text;
  if (decoder_ != nullptr) {
    text = decode();
  } else {
    text_.swap(raw_);
    raw_.clear();
    text = text_;
  }
  if (!std::exchange(started_, true) && text.starts_with(kByteOrderMark)) {
    had_mark_ = true;
    text.remove_prefix(kByteOrderMark.size());
  }
  return text;
}

TextSink::TextSink(const std::string& path) : doing_("Writing " + path) {
  auto file = check(arrow::io::FileOutputStream::Open(path), doing_);
  output_ = check(arrow::io::BufferedOutputStream::Create(kBlockBytes, arrow::default_memory_pool(), file));
}

// Arrow would try once more to write what is buffered, and log the failure.
TextSink::~TextSink() {
  if (!output_->closed()) std::ignore = output_->Abort();
}

void TextSink::write(std::string_view text) { check(output_->Write(text), doing_); }
void TextSink::close() { check(output_->Close(), doing_); }

void write_plain_copy(const InputFile& file, const std::string& path) {
  TextStream stream(file);
  TextSink sink(path);
  for (std::string_view text = stream.read(); !text.empty(); text = stream.read()) sink.write(text);
  sink.close();
}

}  // namespace skipstone::ingest
