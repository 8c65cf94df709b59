#include "ingest/text/csv_records.h"

#include <arrow/util/utf8.h>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {

size_t CsvRecord::filled() const {
  size_t count = 0;
  for (size_t cell = 0; cell < size(); ++cell) count += trimmed((*this)[cell]).empty() ? 0 : 1;
  return count;
}

CsvRecords::CsvRecords(const InputFile& file, CsvSyntax syntax)
    : file_(file), syntax_(syntax), stream_(file), line_(file.lines_before + 1) {
  arrow::util::InitializeUTF8();
}

int CsvRecords::peek() {
  if (block_.empty()) block_ = stream_.read();
  return block_.empty() ? kEnd : static_cast<unsigned char>(block_.front());
}

void CsvRecords::take_line_end() {
  const int first = peek();
  if (first == kEnd) return;
  block_.remove_prefix(1);
  std::string_view end = first == '\n' ? "\n" : "\r";
  if (first == '\r' && peek() == '\n') {
    block_.remove_prefix(1);
    end = "\r\n";
  }
  if (line_end_.empty()) line_end_ = end;
  regular_ &= end == line_end_ && end != "\r";
  ++line_;
}

void CsvRecords::skip_lines(int64_t count) {
  for (; count > 0 && peek() != kEnd; --count) {
    for (int c = peek(); c != kEnd && c != '\n' && c != '\r'; c = peek()) block_.remove_prefix(1);
    take_line_end();
    regular_ = false;
  }
}

void CsvRecords::check_size(const CsvRecord& record) const {
  if (record.text.size() + record.size() <= kMaxRecordBytes) return;
  fail(ErrorKind::kInvalidInput, "{} line {}: the row is longer than {}. Is a closing quote missing?",
       file_.name, record.line, format_byte_size(kMaxRecordBytes));
}

void CsvRecords::read_quoted(CsvRecord& record) {
  const int64_t opened = line_;
  block_.remove_prefix(1);
  for (;;) {
    if (peek() == kEnd) {
      fail(ErrorKind::kInvalidInput,
           "{} line {}: a quote is never closed. If quotes are plain text in this file, use --option quote=",
           file_.name, opened);
    }
    char c = block_.front();
    block_.remove_prefix(1);
    if (c == syntax_.escape && c != '\0' && (peek() == syntax_.quote || peek() == syntax_.escape)) {
      c = block_.front();
      block_.remove_prefix(1);
    } else if (c == syntax_.quote) {
      break;
    }
    if (c == '\n' || (c == '\r' && peek() != '\n')) ++line_;
    record.text.push_back(c);
    check_size(record);
  }
  for (; peek() == ' ' && syntax_.delimiter != ' '; block_.remove_prefix(1)) regular_ = false;
  const int next = peek();
  if (next == kEnd || next == syntax_.delimiter || next == '\n' || next == '\r') return;
  fail(
      ErrorKind::kInvalidInput,
      "{} line {}: text follows the closing quote of a cell. If a backslash escapes quotes in this file, use "
      "--option 'escape=\\'; if quotes are plain text, --option quote=",
      file_.name, opened);
}

void CsvRecords::read_unquoted(CsvRecord& record) {
  while (peek() != kEnd) {
    size_t length = 0;
    while (length < block_.size() && block_[length] != syntax_.delimiter && block_[length] != '\n' &&
           block_[length] != '\r') {
      ++length;
    }
    record.text.append(block_.substr(0, length));
    block_.remove_prefix(length);
    check_size(record);
    if (!block_.empty()) return;
  }
}

bool CsvRecords::next(CsvRecord& record) {
  while (syntax_.comment != '\0' && peek() == syntax_.comment) skip_lines(1);
  if (peek() == kEnd) return false;
  record.line = line_;
  record.text.clear();
  record.ends.clear();
  record.quoted.clear();
  for (;; block_.remove_prefix(1)) {
    const size_t start = record.text.size();
    for (; peek() == ' ' && syntax_.delimiter != ' '; block_.remove_prefix(1)) record.text.push_back(' ');
    const bool quoted = syntax_.quote != '\0' && peek() == syntax_.quote;
    if (quoted) {
      regular_ &= record.text.size() == start;
      record.text.resize(start);
      read_quoted(record);
    } else {
      read_unquoted(record);
    }
    record.ends.push_back(record.text.size());
    record.quoted.push_back(quoted);
    if (peek() != syntax_.delimiter) break;
  }
  take_line_end();
  if (!arrow::util::ValidateUTF8(record.text)) {
    fail(ErrorKind::kInvalidInput,
         "{} line {}: the text is not UTF-8. Name the file's encoding, as in --encoding windows-1252",
         file_.name, record.line);
  }
  return true;
}

}  // namespace skipstone::ingest
