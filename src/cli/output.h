// Writing results to standard output. Every format takes a batch at a time, so memory does not grow with the
// result. A write that fails, as on a full disk, is thrown as kIo.
#pragma once

#include <string_view>

#include "skipstone/result.h"

namespace skipstone::cli {

enum class OutputFormat { kTable, kCsv, kJsonl };

void print_result(Result& result, OutputFormat format);
void print_text(std::string_view text);

}  // namespace skipstone::cli
