#include "io/relocation.h"

#include <filesystem>

#include "io/location.h"

namespace skipstone::io {
namespace {

// One spelling, as far as the text alone can give it: the files may no longer be there.
std::string plain(const std::string& location) {
  if (!is_local(location)) return canonical(location);
  std::string path = std::filesystem::path(local_path(location)).lexically_normal();
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  return path;
}

}  // namespace

Relocation::Relocation(std::string recorded, std::string actual)
    : recorded_(std::move(recorded)), actual_(std::move(actual)) {
  recorded_ = plain(recorded_);
  std::error_code ignored;
  if (recorded_.starts_with('/')) resolved_ = std::filesystem::weakly_canonical(recorded_, ignored);
}

std::string Relocation::operator()(const std::string& location) const {
  if (recorded_.empty()) return location;
  const std::string path = plain(location);
  for (const std::string* folder : {&recorded_, &resolved_}) {
    if (!folder->empty() && (path == *folder || is_inside(path, *folder)))
      return actual_ + path.substr(folder->size());
  }
  // A table with a relative location shows which folder its writer was in.
  if (is_local(path) && !path.starts_with('/') && actual_.ends_with("/" + recorded_))
    return actual_.substr(0, actual_.size() - recorded_.size()) + path;
  return location;
}

}  // namespace skipstone::io
