#include "ingest/fetch/watermark.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {
namespace {

// {"version": 1, "run": id, "source": ..., "table": ..., "cursor": [names], "start": [values], "position":
// [values], "horizon": {"history": ..., "transaction": number}}, where a value is {"kind": "text", "number"
// or "bytes", "text": ...}. The horizon may be absent.
constexpr int kVersion = 1;

}  // namespace

NLOHMANN_JSON_SERIALIZE_ENUM(Datum::Kind, {{Datum::Kind::kText, "text"},
                                           {Datum::Kind::kNumber, "number"},
                                           {Datum::Kind::kBytes, "bytes"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Datum, kind, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(CommitHorizon, history, transaction)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Watermark, source, table, cursor, start, position)

std::string to_state(const Watermark& watermark) {
  nlohmann::json record = watermark;
  record["version"] = kVersion;
  if (!watermark.horizon.history.empty()) record["horizon"] = watermark.horizon;
  record["run"] = random_uuid();
  try {
    return record.dump();
  } catch (const nlohmann::json::type_error&) {
    fail(ErrorKind::kInvalidInput, "The source's name, or the cursor's value, is not UTF-8");
  }
}

Watermark parse_watermark(const std::string& state) {
  try {
    const nlohmann::json record = nlohmann::json::parse(state);
    if (record.at("version") != kVersion) {
      fail(ErrorKind::kUnsupported, "The table's watermark was written by a newer Skipstone");
    }
    auto watermark = record.get<Watermark>();
    watermark.horizon = record.value("horizon", CommitHorizon());
    if (std::max(watermark.start.size(), watermark.position.size()) <= watermark.cursor.size())
      return watermark;
    fail(ErrorKind::kCorrupt, "The table's watermark has more values than columns");
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorKind::kCorrupt, "The table's watermark is damaged: {}", error.what());
  }
}

std::string show_position(const Watermark& watermark) {
  std::string text;
  for (size_t i = 0; i < watermark.position.size(); ++i) {
    text += fmt::format("{}{}={}", i == 0 ? "" : ", ", watermark.cursor[i], watermark.position[i].text);
  }
  return text;
}

}  // namespace skipstone::ingest
