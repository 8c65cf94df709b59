// A look at the rows of a delimited file before they are loaded: what their cells hold, which of them are no
// data, and whether any is malformed.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "ingest/load/reader.h"

namespace skipstone::ingest {

struct CsvSurvey {
  CsvLayout layout;
  std::vector<ColumnProfile> profiles;  // one for each of the layout's names
  std::vector<std::string> notes;
  bool has_unseen_rows = true;  // that the profiles do not cover

  // How to load the file. While its rows look alike, the survey ends with those that it profiles, and the
  // loading must find out whether the others are alike too, and whether its parts end between rows. Otherwise
  // the scan is a ragged one, every row was checked, and what follows tells which to load. Rows are numbered
  // as that scan gives them.
  session::CsvScanOptions scan;
  std::vector<CsvPart> parts;
  std::vector<int64_t> empty_rows;  // ascending
  int64_t row_count = INT64_MAX;    // without the footer
};

// The file outlives the survey.
CsvSurvey survey_csv(const ReadJob& job, const CsvOptions& options, const SourceFile& file,
                     int64_t profiled_rows);

bool is_blank_row(const session::CsvChunk& chunk, size_t row);
// Whether a cell of the row holds what look like further rows, as when a stray quote starts a cell and
// another ends one further down.
bool swallows_rows(const session::CsvChunk& chunk, size_t row, const CsvLayout& layout);

}  // namespace skipstone::ingest
