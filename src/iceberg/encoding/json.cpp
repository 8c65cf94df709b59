#include "iceberg/encoding/json.h"

#include <utility>

namespace skipstone::iceberg {

Json parse_json(std::string_view text) {
  int64_t depth = 0;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxJsonNesting) {
        fail(ErrorKind::kCorrupt, "its JSON is nested more than {} levels deep", kMaxJsonNesting);
      }
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
  return Json::parse(text);
}

std::string dump_json(const Json& json) {
  try {
    return json.dump();
  } catch (const Json::type_error&) {
    fail(ErrorKind::kInvalidInput, "Names, comments and properties must be valid UTF-8");
  }
}

const Json* find_member(const Json& object, std::string_view key) {
  if (!object.is_object())
    fail(ErrorKind::kCorrupt, "expected a JSON object, but found {}", object.type_name());
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& member(const Json& object, std::string_view key) {
  const Json* found = find_member(object, key);
  if (found == nullptr) fail(ErrorKind::kCorrupt, "\"{}\" is missing", key);
  return *found;
}

const Json::array_t& elements(const Json& object, std::string_view key) {
  static const Json::array_t kNone;
  const Json* found = find_member(object, key);
  if (found == nullptr) return kNone;
  if (!found->is_array()) fail(ErrorKind::kCorrupt, "\"{}\" is not a list", key);
  return found->get_ref<const Json::array_t&>();
}

int64_t to_long(const Json& number) {
  if (!number.is_number_integer() ||
      (number.is_number_unsigned() && !std::in_range<int64_t>(number.get<uint64_t>()))) {
    fail(ErrorKind::kCorrupt, "{:.40} is not a 64-bit integer", number.dump());
  }
  return number.get<int64_t>();
}

int to_int(const Json& number) {
  const int64_t value = to_long(number);
  if (!std::in_range<int>(value)) fail(ErrorKind::kCorrupt, "{} is not a 32-bit integer", value);
  return static_cast<int>(value);
}

std::optional<int64_t> optional_long(const Json& object, std::string_view key) {
  const Json* found = find_member(object, key);
  return found != nullptr ? std::optional(to_long(*found)) : std::nullopt;
}

std::optional<int> optional_int(const Json& object, std::string_view key) {
  const Json* found = find_member(object, key);
  return found != nullptr ? std::optional(to_int(*found)) : std::nullopt;
}

std::string string_or_empty(const Json& object, std::string_view key) {
  const Json* found = find_member(object, key);
  return found != nullptr ? found->get<std::string>() : std::string();
}

}  // namespace skipstone::iceberg
