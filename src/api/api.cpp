#include <arrow/table.h>

#include "api/session_of.h"
#include "base/error.h"
#include "dialect/lexer.h"
#include "session/result_rows.h"
#include "skipstone/warehouse.h"

namespace skipstone {

std::vector<std::string> split_statements(std::string_view script) {
  const std::vector<std::string_view> statements = dialect::split_statements(script);
  return {statements.begin(), statements.end()};
}

bool is_complete_script(std::string_view script) { return dialect::is_complete(script); }

ResultKind Result::kind() const { return rows_->kind(); }
std::vector<Column> Result::columns() const { return rows_->columns(); }
int64_t Result::row_count() const { return rows_->row_count(); }
std::shared_ptr<arrow::RecordBatch> Result::next(ValueFormat format) { return rows_->next(format); }

std::shared_ptr<arrow::Table> Result::to_table(ValueFormat format) {
  arrow::RecordBatchVector batches;
  while (auto batch = next(format)) batches.push_back(std::move(batch));
  return check(arrow::Table::FromRecordBatches(rows_->schema(format), batches));
}

Warehouse::Warehouse(Options options) : session_(std::make_unique<sql::Session>(std::move(options))) {}
Warehouse::Warehouse(Warehouse&& other) noexcept = default;
Warehouse& Warehouse::operator=(Warehouse&& other) noexcept = default;
Warehouse::~Warehouse() = default;

Result Warehouse::run(std::string_view sql, const std::vector<Parameter>& parameters) {
  return session_->run(sql, parameters);
}

void Warehouse::interrupt() { session_->interrupt(); }
ProgressState Warehouse::progress() const {
  auto [phase, done, total] = session_->progress();
  return {std::move(phase), done, total};
}

sql::Session& session_of(Warehouse& warehouse) { return *warehouse.session_; }

}  // namespace skipstone
