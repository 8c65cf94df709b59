#include "scan/skipping/block_answers.h"

namespace skipstone::scan {
namespace {

using Pair = std::array<Value, 2>;

std::optional<Pair> count_of(int64_t count) { return Pair{Value::integer(count), Value::integer(0)}; }

std::optional<Pair> meet(const Need& need, const prune::ColumnSummary& stats, int64_t rows,
                         bool tight_bounds) {
  if (need.kind == Need::Kind::kValueCount) {
    return stats.null_count < 0 || stats.null_count > rows ? std::nullopt : count_of(rows - stats.null_count);
  }
  if (stats.null_count == rows) return Pair();
  if (stats.min.is_null() || stats.max.is_null()) return std::nullopt;
  if (need.field->type.is_floating() &&
      (stats.nan_count != 0 || stats.min.as_real() == 0 || stats.max.as_real() == 0)) {
    return std::nullopt;
  }
  const bool exact =
      need.kind == Need::Kind::kOnlyValue
          ? stats.min == stats.max && stats.null_count == 0
          : stats.min == stats.max || (tight_bounds && stats.min.kind() != Value::Kind::kBytes);
  return exact ? std::optional(Pair{stats.min, stats.max}) : std::nullopt;
}

template <typename StatsOf>
std::optional<StandIns> answer(const table::FileTask& task, std::span<const Need> needs, int64_t rows,
                               bool tight_bounds, StatsOf stats_of) {
  if (rows <= 0 || !task.deletes.empty()) return std::nullopt;
  StandIns stand_ins;
  for (const Need& need : needs) {
    std::optional<Pair> pair = Pair();
    if (need.kind == Need::Kind::kRowCount) {
      pair = count_of(rows);
    } else if (need.kind != Need::Kind::kNothing) {
      pair = meet(need, stats_of(need.field->id), rows, tight_bounds);
    }
    if (!pair) return std::nullopt;
    stand_ins.push_back(*std::move(pair));
  }
  return stand_ins;
}

}  // namespace

std::optional<StandIns> answer_from_manifest(const table::FileTask& task, std::span<const Need> needs) {
  return answer(task, needs, task.file().record_count, false,
                [&](int field_id) { return file_stats(task, field_id); });
}

std::optional<StandIns> answer_from_footer(const OpenFile& file, int row_group, std::span<const Need> needs) {
  return answer(file.task(), needs, file.row_count(row_group), true,
                [&](int field_id) { return file.stats_of(row_group, field_id); });
}

}  // namespace skipstone::scan
