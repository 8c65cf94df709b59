#include "io/storage.h"

#include "base/error.h"
#include "io/location.h"

namespace skipstone::io {
namespace {

class RelocatedStorage final : public Storage {
 public:
  RelocatedStorage(std::shared_ptr<Storage> inner, const std::string& recorded, std::string actual)
      : Storage(*inner), inner_(std::move(inner)), recorded_(plain(recorded)), actual_(std::move(actual)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    return inner_->open(moved(location));
  }
  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override { refuse(location); }
  void sync(const std::vector<std::string>& /*locations*/, const std::string& root) override { refuse(root); }
  void remove(const std::string& location) override { refuse(location); }
  bool exists(const std::string& location) override { return inner_->exists(moved(location)); }
  std::vector<FileInfo> list(const std::string& folder) override { return inner_->list(moved(folder)); }

 private:
  [[noreturn]] void refuse(const std::string& location) const {
    fail(ErrorKind::kInvalidInput, "Cannot change {}: the table has moved to {}", location, actual_);
  }

  static std::string plain(const std::string& location) {
    const std::string path = is_local(location) ? local_path(location) : location;
    return path.starts_with("./") ? path.substr(2) : path;
  }

  std::string moved(const std::string& location) const {
    const std::string path = plain(location);
    if (is_inside(path, recorded_)) return join(actual_, path.substr(recorded_.size() + 1));
    // A table with a relative location shows which folder its writer was in.
    if (is_local(path) && !path.starts_with('/') && actual_.ends_with("/" + recorded_))
      return actual_.substr(0, actual_.size() - recorded_.size()) + path;
    return location;
  }

  std::shared_ptr<Storage> inner_;
  std::string recorded_;
  std::string actual_;
};

}  // namespace

std::shared_ptr<arrow::Buffer> Storage::read(const std::string& location) {
  const auto file = open(location);
  return check(file->ReadAt(0, check(file->GetSize())));
}

Workers Storage::workers_for(std::string_view location, int threads) const {
  if (is_local(location)) return {executor_, threads};
  return {executor_, std::max(threads, kConcurrentRequests / 2), Executor::Lane::kRequests};
}

void Storage::write(const std::string& location, std::string_view bytes) {
  const auto file = create(location);
  arrow::Status status = file->Write(bytes);
  if (status.ok()) status = file->Close();
  if (!status.ok()) try_remove(*this, location);
  check(status);
}

std::shared_ptr<Storage> relocate(std::shared_ptr<Storage> storage, std::string recorded,
                                  std::string actual) {
  while (recorded.ends_with('/')) recorded.pop_back();
  return std::make_shared<RelocatedStorage>(std::move(storage), recorded, std::move(actual));
}

bool try_remove(Storage& storage, const std::string& location) noexcept {
  try {
    storage.remove(location);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace skipstone::io
