#include "ingest/text/json_records.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "ingest/text/spelling.h"

namespace skipstone::ingest {
namespace {

constexpr int64_t kReadBytes = int64_t{1} << 20;
constexpr int64_t kBatchBytes = int64_t{4} << 20;
constexpr std::string_view kSpaces = " \t\r\n";

// An iterator that leaves its position where the caller can see it, which the parser itself does not tell.
struct SharedCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char** position;

  reference operator*() const { return **position; }
  SharedCursor& operator++() {
    ++*position;
    return *this;
  }
  bool operator==(const SharedCursor& other) const { return *position == *other.position; }
};

// What nlohmann::json::sax_parse() reports to.
class TokenWriter {
 public:
  explicit TokenWriter(JsonTokens& out) : out_(out) {}

  bool null() { return add(JsonKind::kNull, {}); }
  bool boolean(bool value) { return add(JsonKind::kBoolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return add_integer(fmt::format_int(value)); }
  bool number_unsigned(uint64_t value) { return add_integer(fmt::format_int(value)); }
  bool number_float(double /*value*/, const std::string& text) { return add(JsonKind::kNumber, text); }
  bool string(const std::string& text) { return add(JsonKind::kString, text); }
  bool key(const std::string& text) { return add(JsonKind::kString, text); }
  bool start_object(size_t /*size*/) { return open(JsonKind::kObject); }
  bool start_array(size_t /*size*/) { return open(JsonKind::kArray); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  static bool parse_error(size_t /*position*/, const std::string& /*token*/,
                          const std::exception& /*error*/) {
    return false;
  }

  bool is_too_deep() const { return open_.size() > kMaxJsonNesting; }

 private:
  bool add(JsonKind kind, std::string_view text) {
    out_.tokens.push_back({kind, static_cast<uint32_t>(out_.tokens.size() + 1),
                           static_cast<uint32_t>(out_.texts.size()), static_cast<uint32_t>(text.size())});
    out_.texts += text;
    return true;
  }
  bool add_integer(const fmt::format_int& digits) {
    return add(JsonKind::kNumber, {digits.data(), digits.size()});
  }
  bool open(JsonKind kind) {
    open_.push_back(out_.tokens.size());
    return add(kind, {}) && !is_too_deep();
  }
  bool close() {
    out_.tokens[open_.back()].next = out_.tokens.size();
    open_.pop_back();
    return true;
  }

  JsonTokens& out_;
  std::vector<size_t> open_;
};

// The word around `at`, if it is NaN or an infinity.
std::string_view non_finite_word(std::string_view text, size_t at) {
  const auto is_in_word = [&](size_t i) {
    return text[i] == '-' || std::isalpha(static_cast<uint8_t>(text[i])) != 0;
  };
  size_t start = at;
  size_t end = at;
  while (start > 0 && is_in_word(start - 1)) --start;
  while (end < text.size() && is_in_word(end)) ++end;
  const std::string_view word = text.substr(start, end - start);
  return end > at && parse_number(word, '.') ? word : std::string_view();
}

}  // namespace

std::string JsonTokens::to_json(uint32_t token) const {
  const JsonKind kind = tokens[token].kind;
  if (kind == JsonKind::kNull) return "null";
  if (kind == JsonKind::kString) return nlohmann::json(text(token)).dump();
  if (kind < JsonKind::kArray) return std::string(text(token));
  const bool is_object = kind == JsonKind::kObject;
  std::string json = is_object ? "{" : "[";
  for (uint32_t child = token + 1, count = 0; child < tokens[token].next;
       child = tokens[child].next, ++count) {
    if (count > 0) json += is_object && count % 2 == 1 ? ':' : ',';
    json += to_json(child);
  }
  return json + (is_object ? '}' : ']');
}

int64_t JsonTokens::offset_of(uint32_t token) const {
  return std::prev(std::ranges::upper_bound(records, token, {}, &Record::token))->offset;
}

bool JsonRecords::read_more() {
  text_.erase(0, at_);
  start_ += static_cast<int64_t>(std::exchange(at_, 0));
  const int64_t held = std::ssize(text_);
  if (held > kMaxRowBytes) {
    fail(ErrorKind::kInvalidInput, "{}: the record is longer than {}", Place{&file_, start_}.to_string(),
         format_byte_size(kMaxRowBytes));
  }
  text_ += file_.read(start_ + held, std::min(end_ - start_ - held, std::max(held, kReadBytes)));
  return std::ssize(text_) > held;
}

void JsonRecords::refuse(size_t at) const {
  const size_t line_start = std::max(at_, at == 0 ? 0 : text_.rfind('\n', at - 1) + 1);
  const size_t from = std::max(line_start, at - std::min<size_t>(at, 30));
  const Place record{&file_, start_ + static_cast<int64_t>(at_)};
  fail(ErrorKind::kInvalidInput,
       "{}: the record is not one whole JSON object in UTF-8. It goes wrong on line {}, at {}",
       record.to_string(), Place{&file_, start_ + static_cast<int64_t>(at)}.line(),
       show_cell(std::string_view(text_).substr(from, text_.find('\n', at) - from)));
}

// Moves past what lies between records.
bool JsonRecords::is_done() {
  for (;; ++at_) {
    if (at_ == text_.size() && !read_more()) break;
    const char c = text_[at_];
    if (c == (is_in_array_ ? ']' : '[')) {
      is_in_array_ = !is_in_array_;
      has_record_per_line_ = false;
    } else if (kSpaces.find(c) == std::string_view::npos && !(c == ',' && is_in_array_)) {
      return false;
    }
  }
  if (is_in_array_)
    fail(ErrorKind::kInvalidInput, "{} ends before its array is closed. Was it cut short?", file_.name);
  return true;
}

// What strict JSON forbids, and files have all the same, is overwritten with what it allows.
void JsonRecords::parse_record(JsonTokens& out) {
  constexpr size_t kLongestWord = 10;
  if (text_[at_] != '{') refuse(at_);
  const size_t tokens_before = out.tokens.size();
  const size_t texts_before = out.texts.size();
  std::vector<std::pair<size_t, std::string>> non_finite;  // by token
  for (;; out.tokens.resize(tokens_before), out.texts.resize(texts_before)) {
    const char* position = text_.data() + at_;
    const char* end = text_.data() + text_.size();
    TokenWriter writer(out);
    const bool is_parsed = nlohmann::json::sax_parse(SharedCursor{&position}, SharedCursor{&end}, &writer,
                                                     nlohmann::json::input_format_t::json, /*strict=*/false);
    const size_t last = position - text_.data() - 1;
    if (is_parsed) {
      out.records.push_back({static_cast<uint32_t>(tokens_before), start_ + static_cast<int64_t>(at_)});
      has_record_per_line_ &=
          std::string_view(text_).substr(at_, last - at_).find_first_of('\n') == std::string_view::npos;
      at_ = last + 1;
      break;
    }
    if (writer.is_too_deep()) {
      fail(ErrorKind::kInvalidInput, "{}: values are nested more than {} deep",
           Place{&file_, start_ + static_cast<int64_t>(at_)}.to_string(), kMaxJsonNesting);
    }
    const size_t before = text_.find_last_not_of(kSpaces, last - 1);
    if (last + kLongestWord > text_.size() && start_ + std::ssize(text_) < end_) {
      if (!read_more()) refuse(at_);
    } else if (const std::string_view word = non_finite_word(text_, last); !word.empty()) {
      non_finite.emplace_back(out.tokens.size(), word);
      text_.replace(word.data() - text_.data(), word.size(), fmt::format("{:{}}", 0, word.size()));
    } else if ((text_[last] == ']' || text_[last] == '}') && text_[before] == ',') {
      text_[before] = ' ';
    } else {
      refuse(last);
    }
  }
  for (const auto& [token, word] : non_finite) {
    out.tokens[token].text_start = out.texts.size();
    out.tokens[token].text_size = word.size();
    out.texts += word;
  }
}

JsonTokens JsonRecords::next(int64_t most_records) {
  JsonTokens out;
  const int64_t limit = start_ + static_cast<int64_t>(at_) + kBatchBytes;
  while (std::ssize(out.records) < most_records && !is_done()) {
    parse_record(out);
    if (start_ + static_cast<int64_t>(at_) > limit) break;
  }
  return out;
}

}  // namespace skipstone::ingest
