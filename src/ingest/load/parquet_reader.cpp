// Parquet. The files' own types are kept, and what DuckDB's reader would change is refused or put right.
#include "base/error.h"
#include "base/text.h"
#include "ingest/adopt/parquet_schema.h"
#include "ingest/load/reader.h"
#include "sql/context.h"

namespace skipstone::sql {
namespace {

// Spark's INT96 for the last few thousand years of a timestamp's range has a negative Julian day. DuckDB
// reads that day as unsigned, which adds 2^32 days modulo 2^64 microseconds, and lands before 220000 BC.
std::string with_signed_julian_day(const std::string& column) {
  constexpr Int128 kCorrection = (Int128{21} << 64) - (Int128{ingest::kMicrosPerDay} << 32);
  return fmt::format(
      "CASE WHEN epoch_us({0}) < -7e18 THEN make_timestamp((epoch_us({0})::HUGEINT + {1})::BIGINT) ELSE {0} "
      "END",
      column, kCorrection);
}

class ParquetReader final : public Reader {
 public:
  explicit ParquetReader(const ReadJob& job) : job_(job) {}

  SourcePlan plan(Depth /*depth*/) override {
    SourceQuery query;
    std::vector<std::string> paths;
    for (const SourceFile& file : job_.files) {
      const bool is_packed = compression_of(file) != arrow::Compression::UNCOMPRESSED;
      paths.push_back(is_packed ? job_.scratch.new_file(file.name) : file.path);
      if (is_packed) write_plain_copy(file, paths.back());
      query.files.push_back(&file);
    }
    const std::set<std::string> int96 = check_footers(paths);
    query.from = reader_call("read_parquet", paths, {{"union_by_name", "true"}}, job_.request.reader_options);
    query.columns = columns_of(job_.session.context(), query.from);
    for (SourceColumn& column : query.columns) {
      if (column.type == duckdb::LogicalType::TIMESTAMP && int96.contains(to_lower(column.name))) {
        column.expression = with_signed_julian_day(column.expression);
      } else if (column.type == duckdb::LogicalType::TIME_TZ) {  // in Parquet its offset is always 0
        column.type = duckdb::LogicalType::TIME;
        column.expression = fmt::format("CAST({} AS TIME)", column.expression);
      }
    }
    return {{std::move(query)}};
  }

 private:
  // Returns the INT96 columns, in lower case.
  std::set<std::string> check_footers(const std::vector<std::string>& paths) const {
    const auto storage = storage_of(job_.session.context());
    std::vector<ingest::ParquetHazards> hazards(paths.size());
    parallel_for(job_.resources.workers(), paths.size(), [&](size_t i) {
      job_.resources.progress->throw_if_cancelled();
      hazards[i] = ingest::find_hazards(*storage, paths[i]);
    });
    std::set<std::string> int96;
    for (size_t i = 0; i < paths.size(); ++i) {
      const auto refuse = [&](const std::vector<std::string>& columns, std::string_view what,
                              std::string_view type) {
        for (const std::string& column : columns) {
          if (job_.types.contains(to_lower(column))) continue;
          fail(ErrorKind::kUnsupported,
               "{}: column {} holds {}, which would lose digits. --type {}={} allows that",
               job_.files[i].name, column, what, column, type);
        }
      };
      refuse(hazards[i].wide_decimals, "a DECIMAL of more than 38 digits", "DOUBLE");
      refuse(hazards[i].zoned_nanoseconds, "a TIMESTAMP in UTC with nanoseconds", "TIMESTAMPTZ");
      for (const std::string& column : hazards[i].int96) int96.insert(to_lower(column));
    }
    return int96;
  }

  const ReadJob& job_;
};

}  // namespace

std::unique_ptr<Reader> make_parquet_reader(const ReadJob& job) {
  return std::make_unique<ParquetReader>(job);
}

}  // namespace skipstone::sql
