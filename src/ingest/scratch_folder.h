// A private folder for temporary files, made on first use and removed with them. Thread-safe.
#pragma once

#include <filesystem>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace skipstone::ingest {

class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& parent)
      : path_(parent / ("skipstone-" + random_uuid())) {}
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    if (!files_.empty()) std::filesystem::remove_all(path_, ignored);
  }

  // `name` is what the user knows its content by.
  std::string new_file(std::string name) {
    const std::scoped_lock lock(mutex_);
    files_.emplace_back(path_ / fmt::format("{}.tmp", files_.size()), std::move(name));
    std::error_code error;
    std::filesystem::create_directories(path_, error);
    if (!error) std::filesystem::permissions(path_, std::filesystem::perms::owner_all, error);
    if (error)
      fail(ErrorKind::kIo, "Cannot create the temporary folder {}: {}", path_.string(), error.message());
    return files_.back().first;
  }

  std::string with_names_for_paths(std::string message) const {
    const std::scoped_lock lock(mutex_);
    for (const auto& [path, name] : files_) replace_all(message, path, name);
    return message;
  }

 private:
  std::filesystem::path path_;
  mutable std::mutex mutex_;
  std::vector<std::pair<std::string, std::string>> files_;  // path and name
};

}  // namespace skipstone::ingest
