#include "table/conflicts.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "table/snapshot_writer.h"

namespace skipstone::table {
namespace {

using iceberg::Field;
using iceberg::Snapshot;

// Each data file that may hold a passing row, with the deletes that reach it.
using Evidence = std::map<std::string, std::set<FileId>>;

Evidence evidence_in(const Table& table, const Snapshot* snapshot, const prune::Predicate& filter) {
  Evidence files;
  for (const FileTask& task :
       plan_scan(*table.storage(), table.metadata(), snapshot, table.schema(), filter).tasks) {
    std::set<FileId>& deletes = files[task.file().path];
    for (const auto& entry : task.deletes) deletes.insert(id_of(entry->file));
  }
  return files;
}

std::optional<std::string> find_newly_required(const std::vector<Field>& fields,
                                               const iceberg::Schema& written) {
  for (const Field& field : fields) {
    const Field* then = written.find(field.id);
    if (field.required && (then != nullptr ? !then->required : field.initial_default.is_null()))
      return field.name;
    if (then == nullptr) continue;
    if (auto name = find_newly_required(field.type.children, written)) return name;
  }
  return std::nullopt;
}

}  // namespace

void fail_conflict(const Table& table, std::string_view what_the_other_did) {
  fail(ErrorKind::kConflict,
       "Conflict on table {}: another writer {}. Nothing was committed, so it is safe to try again",
       table.name().table, what_the_other_did);
}

void check_same_rows(const Table& seen, const Table& latest, const prune::Predicate& filter) {
  const iceberg::TableMetadata& table = latest.metadata();
  const std::optional<int64_t> seen_id = seen.metadata().current_snapshot_id;
  if (table.current_snapshot_id == seen_id) return;
  const bool can_judge = std::ranges::all_of(filter.field_ids(), [&](int id) {
    const bool is_partition_value = id < 0;  // see prune::partition_column_id()
    return is_partition_value || table.schema().find(id) != nullptr;
  });
  const prune::Predicate judged = can_judge ? filter : prune::Predicate::always();
  const auto check_stretch = [&](const Snapshot* from, const Snapshot* to) {
    if (from != to && evidence_in(latest, from, judged) != evidence_in(latest, to, judged))
      fail_conflict(latest, "has changed rows that this transaction read");
  };
  const auto find = [&](std::optional<int64_t> id) -> const Snapshot* {
    if (id == seen_id) return seen.current_snapshot();
    return id ? table.find_snapshot(*id) : nullptr;
  };

  // Back through the history, in stretches between rewrites. Where it breaks off, the rest is one stretch.
  const Snapshot* end = table.current_snapshot();
  const Snapshot* snapshot = end;
  for (size_t left = table.snapshots.size();
       left > 0 && snapshot != nullptr && snapshot->snapshot_id != seen_id; --left) {
    const Snapshot* parent = find(snapshot->parent_id);
    if (snapshot->operation == "replace" && parent != nullptr) {
      check_stretch(snapshot, end);
      end = parent;
    }
    snapshot = parent;
    if (snapshot != nullptr && seen_id &&
        snapshot->sequence_number < seen.current_snapshot()->sequence_number)
      break;
  }
  check_stretch(seen.current_snapshot(), end);
}

std::optional<std::string> why_rows_do_not_fit(const iceberg::Schema& written,
                                               const iceberg::Schema& current) {
  if (std::ranges::none_of(written.fields,
                           [&](const Field& field) { return current.find(field.id) != nullptr; }))
    return "replaced all of the table's columns";
  if (const auto name = find_newly_required(current.fields, written))
    return fmt::format("made the column {} NOT NULL", *name);
  return std::nullopt;
}

}  // namespace skipstone::table
