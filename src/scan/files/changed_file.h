// Whether a file is still the one that its manifest describes.
//
// Rows are skipped, and queries answered, by what the manifest recorded when the file was added. If someone
// has since rewritten the file, reading it would mix the two, so it is refused. The evidence is its footer:
// the number of rows, and each column's size, bounds and number of NULLs.
#pragma once

#include "parquet/read/file_reader.h"

namespace skipstone::scan {

class OpenFile;

class ChangedFileError final : public parquet::FileError {
 public:
  explicit ChangedFileError(const std::string& message) : FileError(ErrorKind::kCorrupt, message) {}
};

// Throws ChangedFileError, which names the file and the difference.
void require_as_recorded(const OpenFile& file);

}  // namespace skipstone::scan
