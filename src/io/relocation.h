// Where files lie now whose folder has been moved or copied since their locations were recorded. Immutable.
#pragma once

#include <string>

namespace skipstone::io {

class Relocation {
 public:
  Relocation(std::string recorded, std::string actual);  // nothing has moved if `recorded` is empty

  // A location outside the recorded folder stays as it is.
  std::string operator()(const std::string& location) const;
  const std::string& actual() const { return actual_; }

 private:
  std::string recorded_;
  std::string resolved_;  // the recorded folder without links, as adopted files are named
  std::string actual_;
};

}  // namespace skipstone::io
