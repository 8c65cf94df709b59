// Hands each location to the store of its scheme. The local store refuses by name the schemes that none has.
#include <algorithm>

#include "io/location.h"
#include "io/s3/storage.h"
#include "io/storage.h"

namespace skipstone::io {
namespace {

class Router final : public Storage {
 public:
  explicit Router(Properties properties)
      : local_(make_local_storage(counters_)), s3_(make_s3_storage(*this, std::move(properties))) {}

  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    return store_of(location).open(location);
  }
  std::shared_ptr<arrow::io::RandomAccessFile> open_sized(const std::string& location,
                                                          int64_t size) override {
    return store_of(location).open_sized(location, size);
  }
  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    return store_of(location).create(location);
  }
  void remove(const std::string& location) override { store_of(location).remove(location); }
  bool exists(const std::string& location) override { return store_of(location).exists(location); }
  std::vector<FileInfo> list(const std::string& folder) override { return store_of(folder).list(folder); }

  void sync(const std::vector<std::string>& locations, const std::string& durable_root) override {
    for (Storage* store : {local_.get(), s3_.get()}) {
      std::vector<std::string> its_own;
      std::ranges::copy_if(locations, std::back_inserter(its_own),
                           [&](const std::string& location) { return &store_of(location) == store; });
      if (!its_own.empty()) store->sync(its_own, &store_of(durable_root) == store ? durable_root : "/");
    }
  }

  // A prefix may be too short to have a scheme, as "s3" is.
  void grant(const std::string& prefix, const Properties& properties,
             const std::function<void()>& renew) override {
    s3_->grant(prefix, properties, renew);
  }
  Properties properties_for(const std::string& location) override {
    return store_of(location).properties_for(location);
  }

 private:
  Storage& store_of(std::string_view location) const { return is_s3(location) ? *s3_ : *local_; }

  const std::shared_ptr<Storage> local_;
  const std::shared_ptr<Storage> s3_;
};

}  // namespace

std::shared_ptr<Storage> make_storage(Properties properties) {
  return std::make_shared<Router>(std::move(properties));
}

}  // namespace skipstone::io
