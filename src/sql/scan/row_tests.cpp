#include "sql/scan/row_tests.h"

#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression.hpp>

#include "sql/convert/types.h"
#include "sql/convert/vectors.h"
#include "sql/scan/fallible.h"

namespace skipstone::sql {
namespace {

// Sets the selection to the rows of the chunk that pass, and returns their number.
using Select = std::function<duckdb::idx_t(duckdb::DataChunk&, duckdb::SelectionVector&)>;

class ChunkedTest {
 public:
  ChunkedTest(duckdb::ClientContext& context, const duckdb::vector<duckdb::LogicalType>& types, Select select)
      : vectors_(types.begin(), types.end()), select_(std::move(select)) {
    chunk_.Initialize(context, types);
  }

  void run(std::span<parquet::Cells* const> columns, size_t count, uint8_t* passes) {
    for (size_t i = 0; i < columns.size(); ++i) vectors_[i].prepare(*columns[i], count);
    for (size_t offset = 0; offset < count; offset += STANDARD_VECTOR_SIZE) {
      const size_t rows = std::min<size_t>(STANDARD_VECTOR_SIZE, count - offset);
      chunk_.Reset();
      for (size_t i = 0; i < columns.size(); ++i) vectors_[i].show(*columns[i], offset, rows, chunk_.data[i]);
      chunk_.SetChildCardinality(rows);
      const size_t passed = select_(chunk_, selection_);
      uint8_t* marks = passes + offset;
      std::memset(marks, passed == rows ? 1 : 0, rows);
      const duckdb::sel_t* selected = selection_.data();
      for (size_t i = 0; passed < rows && i < passed; ++i) marks[selected[i]] = 1;
    }
  }

 private:
  std::vector<CellVectors> vectors_;
  Select select_;
  duckdb::DataChunk chunk_;
  duckdb::SelectionVector selection_{STANDARD_VECTOR_SIZE};
};

decltype(scan::RowTest::run) in_chunks(duckdb::ClientContext& context,
                                       const duckdb::vector<duckdb::LogicalType>& types, Select select) {
  return std::bind_front(&ChunkedTest::run, std::make_shared<ChunkedTest>(context, types, std::move(select)));
}

scan::RowTest expression_test(duckdb::ClientContext& context, const EngineFilter& filter,
                              const iceberg::Schema& schema) {
  duckdb::vector<duckdb::LogicalType> types;
  for (const int id : filter.field_ids) types.push_back(to_duckdb(schema.find(id)->type));
  const auto executor = std::make_shared<duckdb::ExpressionExecutor>(context, *filter.expression);
  const auto select = [executor](duckdb::DataChunk& chunk, duckdb::SelectionVector& selection) {
    return executor->SelectExpression(chunk, selection);
  };
  return {.field_ids = filter.field_ids,
          .can_fail = can_fail(*filter.expression),
          .run = in_chunks(context, types, select)};
}

}  // namespace

std::vector<scan::RowTest> expression_tests(duckdb::ClientContext& context, const ScanBinding& binding,
                                            size_t first) {
  std::vector<scan::RowTest> tests;
  for (size_t i = first; i < binding.engine_filters.size(); ++i) {
    tests.push_back(expression_test(context, binding.engine_filters[i], *binding.target.schema));
    tests.back().proofs = scan::Filter::bit_of(i);
  }
  return tests;
}

scan::RowTest join_key_test(duckdb::ClientContext& context, const JoinFilters::KeySet& keys,
                            const iceberg::Schema& schema) {
  scan::RowTest test = expression_test(context, {keys.probe, {keys.field_id}}, schema);
  test.optional = true;
  test.can_fail = false;
  return test;
}

}  // namespace skipstone::sql
