// The objects of a JSON file, whether they follow one another or lie in an array, as flat lists of tokens.
//
// A number keeps its text, so that no digit is lost before its column's type is known. As files often have
// them, NaN, Infinity and trailing commas are allowed. Used by one thread at a time.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/text/text_file.h"

namespace skipstone::ingest {

constexpr size_t kMaxJsonNesting = 1000;

enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

// In the order of the text. An array is followed by its elements, and an object by each key and its value.
struct JsonTokens {
  struct Token {
    JsonKind kind = JsonKind::kNull;
    uint32_t next = 0;  // the first token that does not lie within this one
    uint32_t text_start = 0;
    uint32_t text_size = 0;
  };
  struct Record {
    uint32_t token = 0;
    int64_t offset = 0;  // in the file
  };

  std::vector<Token> tokens;
  std::vector<Record> records;
  std::string texts;

  // Of a key, or of a value that is neither an array nor an object.
  std::string_view text(uint32_t token) const {
    return {texts.data() + tokens[token].text_start, tokens[token].text_size};
  }
  std::string to_json(uint32_t token) const;
  int64_t offset_of(uint32_t token) const;  // that of its record
};

class JsonRecords {
 public:
  // Reads the bytes from `start` up to `end`. The file outlives this.
  JsonRecords(const InputFile& file, int64_t start, int64_t end) : file_(file), start_(start), end_(end) {}

  // Some more records; none at the end. Fails, naming the line, on text that is not JSON.
  JsonTokens next(int64_t most_records);
  bool is_done();
  bool has_record_per_line() const { return has_record_per_line_; }  // so far

 private:
  bool read_more();
  void parse_record(JsonTokens& out);
  [[noreturn]] void refuse(size_t at) const;

  const InputFile& file_;
  int64_t start_;  // of `text_` in the file
  int64_t end_;
  std::string text_;
  size_t at_ = 0;
  bool is_in_array_ = false;
  bool has_record_per_line_ = true;
};

}  // namespace skipstone::ingest
