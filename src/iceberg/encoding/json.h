// What the JSON forms of Iceberg's files share. The REST protocol uses them too.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "iceberg/types/partition_spec.h"

namespace skipstone::iceberg {

using Json = nlohmann::json;

// Enough for a type of kMaxNesting levels, each of which takes three.
constexpr int kMaxJsonNesting = 256;

// Refuses nesting past kMaxJsonNesting before it parses.
Json parse_json(std::string_view text);
std::string dump_json(const Json& json);

// Runs `parse`, and has any complaint about the content name `what`.
template <typename Parse>
auto parsing(std::string_view what, const Parse& parse) {
  try {
    return parse();
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();  // opens with the library's error code, in brackets
    fail(ErrorKind::kCorrupt, "Cannot read {}: {:.300}", what, message.substr(message.find(' ') + 1));
  } catch (const Error& error) {
    fail(error.kind(), "Cannot read {}: {}", what, error.what());
  }
}

// A key that is null counts as absent.
const Json* find_member(const Json& object, std::string_view key);
const Json& member(const Json& object, std::string_view key);
const Json::array_t& elements(const Json& object, std::string_view key);  // none when the key is absent
int64_t to_long(const Json& number);
int to_int(const Json& number);
std::optional<int64_t> optional_long(const Json& object, std::string_view key);
std::optional<int> optional_int(const Json& object, std::string_view key);
std::string string_or_empty(const Json& object, std::string_view key);

Schema schema_from_json(const Json& json);
PartitionSpec spec_from_json(const Json& json);  // an object, or v1's bare list of fields
SortOrder sort_order_from_json(const Json& json);
Json json_of(const Schema& schema);
Json json_of(const PartitionSpec& spec);
Json json_of(const SortOrder& order);

}  // namespace skipstone::iceberg
