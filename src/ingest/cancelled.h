// For callers that must not throw, or that end in good order when they are interrupted.
#pragma once

#include "base/progress.h"

namespace skipstone::ingest {

inline bool is_cancelled(const Progress& progress) {
  try {
    progress.throw_if_cancelled();
  } catch (const Error&) {
    return true;
  }
  return false;
}

}  // namespace skipstone::ingest
