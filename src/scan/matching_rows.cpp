#include "scan/matching_rows.h"

#include "scan/rows/row_filter.h"

namespace skipstone::scan {
namespace {

constexpr int64_t kRowsWorthAThread = 100'000;

struct MorselMatches {
  const table::FileTask* task = nullptr;
  std::vector<int64_t> positions;
  std::vector<std::vector<Value>> keys;  // for each key column
  int64_t counted_rows = 0;
};

void add_values(const parquet::Cells& cells, size_t count, const iceberg::Type& type,
                std::vector<Value>& values) {
  for (size_t row = 0; row < count; ++row) {
    if (!cells.is_null(row)) values.push_back(parquet::value_of_cell(cells.cell(row), type));
  }
}

// By the morsels' numbers, so that a file's positions come out in order.
std::map<uint64_t, MorselMatches> match_morsels(Scan& scan, const Filter& counted,
                                                const MatchRequest& request, const Workers& workers) {
  const std::vector<iceberg::Field>& keys = request.keys;
  std::mutex mutex;
  std::map<uint64_t, MorselMatches> by_morsel;
  std::atomic<size_t> rows = 0;
  parallel_for(workers, workers.threads, [&](size_t) {
    ScanRequest wanted{.columns = keys, .tests = request.make_tests()};
    wanted.columns.push_back(*metadata_field(iceberg::kRowPositionFieldId));
    Cursor cursor(scan, std::move(wanted));
    RowFilter counter(counted, [&](int id) -> parquet::Cells& {
      return cursor.cells(std::ranges::find(keys, id, &iceberg::Field::id) - keys.begin());
    });
    parquet::Scratch mask;
    while (cursor.next_morsel()) {
      request.check_interrupt();
      MorselMatches matches{.task = &cursor.task(), .keys = std::vector<std::vector<Value>>(keys.size())};
      while (const size_t count = cursor.next_batch()) {
        const int64_t* positions = cursor.cells(keys.size()).values.as<int64_t>();
        matches.positions.insert(matches.positions.end(), positions, positions + count);
        counter.evaluate(counted.conjuncts()[0].predicate, count, mask.reserve(count));
        matches.counted_rows += static_cast<int64_t>(parquet::count_ones(mask.as(), count));
        const auto rows_so_far = rows += count;
        if (rows_so_far > request.most_key_rows) continue;
        for (size_t key = 0; key < keys.size(); ++key)
          add_values(cursor.cells(key), count, keys[key].type, matches.keys[key]);
      }
      const std::scoped_lock lock(mutex);
      if (!matches.positions.empty()) by_morsel[cursor.morsel_number()] = std::move(matches);
    }
  });
  return by_morsel;
}

}  // namespace

MatchingRows find_matching_rows(const Source& source, std::span<const table::FileTask> tasks,
                                const MatchRequest& request, const Resources& resources) {
  int64_t stored_rows = 0;
  for (const table::FileTask& task : tasks) stored_rows += std::max<int64_t>(task.file().record_count, 0);
  const auto threads =
      static_cast<int>(std::min<int64_t>(resources.threads, 1 + (stored_rows / kRowsWorthAThread)));
  Scan scan(source, pointers_to(tasks),
            {.conjuncts = request.conjuncts, .read_ahead_bytes = read_ahead_share(resources)});
  const Filter counted(source, {{request.counted}});

  MatchingRows found;
  std::vector<std::vector<Value>> keys(request.keys.size());
  for (auto& [number, matches] :
       match_morsels(scan, counted, request, resources.workers().with_threads(threads))) {
    std::ranges::copy(matches.positions, std::back_inserter(found.positions[matches.task->file().path]));
    found.rows += std::ssize(matches.positions);
    found.counted_rows += matches.counted_rows;
    for (size_t key = 0; key < keys.size(); ++key)
      std::ranges::move(matches.keys[key], std::back_inserter(keys[key]));
  }
  if (std::cmp_greater(found.rows, request.most_key_rows)) return found;
  for (size_t key = 0; key < keys.size(); ++key)
    found.keys[request.keys[key].id] = prune::ValueSet::any_of(keys[key]);
  return found;
}

}  // namespace skipstone::scan
