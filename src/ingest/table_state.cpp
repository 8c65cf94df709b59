#include "ingest/table_state.h"

#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.h"

namespace skipstone::ingest {
namespace {

using iceberg::Snapshot;
using iceberg::TableMetadata;

constexpr std::string_view kCommitIdEntry = "skipstone.commit-id";
// {"version": 1, "ids": [...]}, oldest first.
constexpr std::string_view kCommitIdsProperty = "skipstone.commit-ids";
// The id of the last commit that had one. Being a state, it tells which of the listed ones were rolled back.
constexpr std::string_view kLastCommitIdState = "commit-id";
constexpr int kCommitIdsVersion = 1;

std::string key_of(std::string_view name) { return fmt::format("{}{}", table::kCarriedSummaryPrefix, name); }

// From the current snapshot back, as far as they are kept.
std::vector<const Snapshot*> ancestry(const TableMetadata& table) {
  std::unordered_map<int64_t, const Snapshot*> by_id;
  for (const Snapshot& snapshot : table.snapshots) by_id[snapshot.snapshot_id] = &snapshot;
  std::vector<const Snapshot*> line;
  for (std::optional<int64_t> id = table.current_snapshot_id; id;) {
    const auto node = by_id.extract(*id);
    if (!node) break;
    line.push_back(node.mapped());
    id = line.back()->parent_id;
  }
  return line;
}

std::optional<std::string> entry_of(const iceberg::Properties& entries, const std::string& key) {
  const auto found = entries.find(key);
  return found == entries.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> find_state(const TableMetadata& table, const std::string& key) {
  const std::vector<const Snapshot*> line = ancestry(table);
  for (const Snapshot* snapshot : line) {
    if (auto value = entry_of(snapshot->summary, key)) return value;
  }
  // Nothing has expired, so the property was left by a commit that is rolled back.
  if (line.empty() || (!line.back()->parent_id && line.back()->sequence_number <= 1)) return std::nullopt;
  return entry_of(table.properties, key);
}

void mark_snapshot(table::Transaction& transaction, const table::Table* base, iceberg::Properties entries) {
  const std::optional<int64_t> before = base == nullptr ? std::nullopt : base->metadata().current_snapshot_id;
  if (transaction.table()->metadata().current_snapshot_id == before) {
    transaction.append({}, std::move(entries));
    return;
  }
  transaction.update_metadata([entries = std::move(entries)](TableMetadata& table) {
    Snapshot& staged =
        *std::ranges::find(table.snapshots, *table.current_snapshot_id, &Snapshot::snapshot_id);
    for (const auto& [key, value] : entries) staged.summary[key] = value;
  });
}

// The listed ids that no rollback has undone.
std::vector<std::string> remembered_ids(const TableMetadata& table) {
  const std::optional<std::string> text = entry_of(table.properties, std::string(kCommitIdsProperty));
  if (!text) return {};
  std::vector<std::string> ids;
  try {
    const nlohmann::json record = nlohmann::json::parse(*text);
    if (record.at("version") != kCommitIdsVersion) {
      fail(ErrorKind::kUnsupported, "The table's commit ids were written by a newer Skipstone");
    }
    record.at("ids").get_to(ids);
  } catch (const nlohmann::json::exception& error) {
    fail(ErrorKind::kCorrupt, "The table property {} is damaged: {}", kCommitIdsProperty, error.what());
  }
  const std::optional<std::string> last = find_state(table, key_of(kLastCommitIdState));
  while (!ids.empty() && ids.back() != last) ids.pop_back();
  return ids;
}

}  // namespace

std::optional<std::string> read_state(const table::Table& table, std::string_view name) {
  return find_state(table.metadata(), key_of(name));
}

void require_state(table::Transaction& transaction, std::string_view name,
                   std::optional<std::string> expected, std::string message) {
  transaction.require([key = key_of(name), expected = std::move(expected),
                       message = std::move(message)](const table::Table& table) {
    if (find_state(table.metadata(), key) != expected) throw Error(ErrorKind::kConflict, message);
  });
}

void stage_state(table::Transaction& transaction, const table::Table* base, std::string_view name,
                 const std::string& value) {
  mark_snapshot(transaction, base, {{key_of(name), value}});
  transaction.set_properties({{key_of(name), value}});
}

void stage_commit_id(table::Transaction& transaction, const table::Table* base, const std::string& id) {
  transaction.update_metadata([id](TableMetadata& table) {
    std::vector<std::string> ids = remembered_ids(table);
    if (ids.size() >= kRememberedCommitIds) ids.erase(ids.begin(), ids.end() - (kRememberedCommitIds - 1));
    ids.push_back(id);
    table.properties[std::string(kCommitIdsProperty)] =
        nlohmann::json{{"version", kCommitIdsVersion}, {"ids", ids}}.dump();
  });
  mark_snapshot(transaction, base, {{std::string(kCommitIdEntry), id}});
  stage_state(transaction, base, kLastCommitIdState, id);
}

bool has_commit_id(const table::Table& table, const std::string& id) {
  const std::vector<std::string> ids = remembered_ids(table.metadata());
  return std::ranges::find(ids, id) != ids.end() ||
         std::ranges::any_of(ancestry(table.metadata()), [&](const Snapshot* snapshot) {
           return entry_of(snapshot->summary, std::string(kCommitIdEntry)) == id;
         });
}

}  // namespace skipstone::ingest
