// A local file to load, and its bytes as UTF-8 whatever its compression and encoding.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/util/type_fwd.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace skipstone::ingest {

enum class FileFormat { kCsv, kJson, kParquet };

struct InputFile {
  std::string path;
  std::string name;          // for messages: as the user spelled it, or "standard input"
  int64_t lines_before = 0;  // in the stream that the file was cut from
  std::string encoding;      // any that iconv knows; empty for UTF-8, or what a byte-order mark declares
};

// By the file's first bytes. Archives and spreadsheets are refused by name.
arrow::Compression::type compression_of(const InputFile& file);
// By the name's extension, or else by the first bytes.
FileFormat format_of(const InputFile& file);

// Used by one thread at a time.
class TextStream {
 public:
  explicit TextStream(const InputFile& file);
  TextStream(const TextStream&) = delete;
  TextStream& operator=(const TextStream&) = delete;
  ~TextStream();

  // The next bytes, valid until the next call; empty at the end. A byte-order mark is left out.
  std::string_view read();
  bool had_byte_order_mark() const { return had_mark_; }
  // Whether DuckDB's readers would see the same text in the file itself.
  bool is_native() const;

 private:
  void read_raw();
  std::string_view decode();

  std::string name_;
  arrow::Compression::type compression_;
  std::unique_ptr<arrow::util::Codec> codec_;
  std::shared_ptr<arrow::io::InputStream> input_;
  std::string encoding_;
  void* decoder_ = nullptr;
  std::string raw_;  // read but not yet returned
  std::string text_;
  bool started_ = false;
  bool had_mark_ = false;
};

// A new local file, written through a buffer.
class TextSink {
 public:
  explicit TextSink(const std::string& path);
  TextSink(const TextSink&) = delete;
  TextSink& operator=(const TextSink&) = delete;
  ~TextSink();
  void write(std::string_view text);
  void close();

 private:
  std::string doing_;
  std::shared_ptr<arrow::io::OutputStream> output_;
};

// Copies the file's text to `path`.
void write_plain_copy(const InputFile& file, const std::string& path);

}  // namespace skipstone::ingest
