// A private folder for temporary files, made on first use and removed with them. Thread-safe.
#pragma once

#include <atomic>
#include <filesystem>
#include <string>
#include <string_view>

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
    if (files_ > 0) std::filesystem::remove_all(path_, ignored);
  }

  std::string new_file(std::string_view suffix) {
    const int number = files_++;
    std::error_code error;
    std::filesystem::create_directories(path_, error);
    if (!error) std::filesystem::permissions(path_, std::filesystem::perms::owner_all, error);
    if (error)
      fail(ErrorKind::kIo, "Cannot create the temporary folder {}: {}", path_.string(), error.message());
    return path_ / fmt::format("{}{}", number, suffix);
  }

 private:
  std::filesystem::path path_;
  std::atomic<int> files_ = 0;
};

}  // namespace skipstone::ingest
