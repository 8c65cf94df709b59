#include "ingest/text/json_keys.h"

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

constexpr const char* kNameOfEmptyKey = "column0";
constexpr size_t kMaxOpenBrackets = 10'000;

}  // namespace

void JsonKeys::write_respelled_copy(const InputFile& file, const std::string& path) {
  TextSink copy(path);
  scan(file, &copy);
  copy.close();
}

JsonKeys::Key& JsonKeys::find(const std::string& spelling, size_t parent) {
  Key* key = previous_ == nullptr ? nullptr : previous_->next;
  if (key == nullptr || key->parent != parent || key->spelling != spelling) {
    const std::string name = spelling.empty() ? kNameOfEmptyKey : spelling;
    const Key first{.number = keys_.size() + 1, .parent = parent, .spelling = name};
    key = &keys_.try_emplace(fmt::format("{} {}", parent, to_lower(name)), first).first->second;
    if (previous_ != nullptr) previous_->next = key;
  }
  previous_ = key;
  return *key;
}

const JsonKeys::Key& JsonKeys::meet(const std::string& spelling, const Container& parent,
                                    const InputFile& file, int64_t line) {
  Key& key = find(spelling, parent.key);
  if (std::exchange(key.last_object, parent.object) == parent.object) {
    fail(ErrorKind::kInvalidInput, "{} line {}: an object has the key {:?} twice, if case is ignored",
         file.name, line, spelling);
  }
  if (spelling != key.spelling && !std::exchange(key.is_noted, true)) {
    notes_.push_back(
        fmt::format("{} line {}: the key {:?} was read as {:?}.", file.name, line, spelling, key.spelling));
  }
  return key;
}

bool JsonKeys::scan(const InputFile& file, TextSink* copy) {
  enum class In { kStructure, kKey, kString };
  In in = In::kStructure;
  bool is_escaped = false;
  bool expects_key = false;
  bool differs = false;
  int64_t line = file.lines_before + 1;
  size_t last_key = 0;
  std::vector<Container> open;
  std::string spelling;
  std::string out;
  TextStream stream(file);
  for (std::string_view text = stream.read(); !text.empty(); text = stream.read(), out.clear()) {
    for (const char c : text) {
      if (c == '\n') {
        ++line;
        // No string spans lines. The reader will name this one, and the next starts afresh.
        if (std::exchange(in, In::kStructure) != In::kStructure) open.clear();
      }
      if (in != In::kStructure) {
        const bool ends = c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        if (in == In::kKey && !ends) {
          spelling.push_back(c);
          continue;
        }
        if (in == In::kKey) {
          const Key& key = meet(spelling, open.back(), file, line);
          last_key = key.number;
          differs |= key.spelling != spelling;
          if (copy != nullptr) out += key.spelling;
        }
        if (ends) in = In::kStructure;
      } else if (c == '"') {
        in = std::exchange(expects_key, false) ? In::kKey : In::kString;
        spelling.clear();
      } else if (c == '{' || c == '[') {
        if (open.size() == kMaxOpenBrackets) {
          fail(ErrorKind::kInvalidInput, "{} line {}: values are nested more than {} deep", file.name, line,
               kMaxOpenBrackets);
        }
        const size_t key = open.empty() ? 0 : open.back().object < 0 ? open.back().key : last_key;
        expects_key = c == '{';
        open.push_back({key, expects_key ? objects_++ : -1});
      } else if (c == '}' || c == ']') {
        if (!open.empty()) open.pop_back();
        expects_key = false;
      } else if (c == ',') {
        expects_key = !open.empty() && open.back().object >= 0;
      }
      if (copy != nullptr) out.push_back(c);
    }
    if (copy != nullptr) copy->write(out);
  }
  return differs;
}

}  // namespace skipstone::ingest
