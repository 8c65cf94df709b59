#include "io/s3/storage.h"

#include <chrono>
#include <mutex>

#include "base/error.h"
#include "base/lru_cache.h"
#include "io/input_file.h"
#include "io/location.h"
#include "io/s3/settings.h"
#include "io/s3/upload.h"

namespace skipstone::io {
namespace {

using Clock = std::chrono::system_clock;

constexpr int64_t kCachedClients = 32;
constexpr auto kRenewBeforeExpiry = std::chrono::minutes(5);
constexpr auto kLeastBetweenRenewals = std::chrono::seconds(1);

class ObjectInput final : public InputFile {
 public:
  ObjectInput(S3ClientSource client, std::string location, int64_t size, std::shared_ptr<Counters> counters)
      : InputFile(std::move(location), size, std::move(counters)), client_(std::move(client)) {}

 private:
  arrow::Result<int64_t> read_range(int64_t position, int64_t bytes, void* out) override {
    std::string etag;
    ARROW_RETURN_NOT_OK(as_status([&] { bytes = client_()->read(location(), position, bytes, out, etag); }));
    set_version(std::move(etag));
    return bytes;
  }

  S3ClientSource client_;
};

struct Grant {
  Properties properties;
  std::function<void()> renew;
  Clock::time_point renew_at = Clock::time_point::max();
};

class S3Storage final : public Storage, public std::enable_shared_from_this<S3Storage> {
 public:
  S3Storage(const Storage& owner, Properties properties)
      : Storage(owner), properties_(std::move(properties)) {}

  std::shared_ptr<arrow::io::RandomAccessFile> open(const std::string& location) override {
    const std::optional<int64_t> size = client_for(location)->size(location);
    if (!size) fail(ErrorKind::kNotFound, "Cannot open {}: there is no such object", location);
    return open_sized(location, *size);
  }

  std::shared_ptr<arrow::io::RandomAccessFile> open_sized(const std::string& location,
                                                          int64_t size) override {
    return std::make_shared<ObjectInput>(source_for(location), location, size, counters_);
  }

  std::shared_ptr<arrow::io::OutputStream> create(const std::string& location) override {
    return start_upload(source_for(location), location, counters_, background(), cache_->budget());
  }

  // An object is durable once its upload has ended.
  void sync(const std::vector<std::string>& /*locations*/, const std::string& /*durable_root*/) override {}

  void remove(const std::string& location) override {
    if (!allows_removal(properties_for(location)))
      fail(ErrorKind::kRefused, "Cannot remove {}: s3.delete-enabled is false", location);
    client_for(location)->remove(location);
  }

  bool exists(const std::string& location) override {
    const auto client = client_for(location);
    return client->size(location) || !client->list(location, 1).empty();
  }

  std::vector<FileInfo> list(const std::string& folder) override {
    std::vector<FileInfo> files = client_for(folder)->list(folder);
    std::ranges::sort(files, {}, &FileInfo::location);
    return files;
  }

  void grant(const std::string& prefix, const Properties& properties,
             const std::function<void()>& renew) override {
    Grant granted{properties, renew};
    const std::string expiry = first_property(granted.properties, {"s3.session-token-expires-at-ms"});
    if (const int64_t ms = std::strtoll(expiry.c_str(), nullptr, 10); ms > 0 && ms < kFarFutureMs) {
      const Clock::time_point expires_at{std::chrono::milliseconds(ms)};
      const Clock::time_point now = Clock::now();
      granted.renew_at = std::max(
          {expires_at - kRenewBeforeExpiry, now + (expires_at - now) / 2, now + kLeastBetweenRenewals});
    }
    const std::scoped_lock lock(mutex_);
    grants_[is_s3(prefix) ? canonical(prefix) + (prefix.ends_with('/') ? "/" : "") : prefix] =
        std::move(granted);
  }

  Properties properties_for(const std::string& location) override {
    Grant granted = grant_for(location);
    if (Clock::now() >= granted.renew_at) {
      const std::scoped_lock one_at_a_time(renewal_mutex_);
      if (Clock::now() >= grant_for(location).renew_at) granted.renew();
      granted = grant_for(location);
    }
    granted.properties = layered(std::move(granted.properties), properties_);
    std::erase_if(granted.properties, [](const auto& entry) {
      return !entry.first.starts_with("s3.") && !entry.first.starts_with("client.");
    });
    return granted.properties;
  }

 private:
  static constexpr int64_t kFarFutureMs = int64_t{1} << 43;

  Grant grant_for(const std::string& location) {
    const std::string spelled = canonical(location) + "/";
    const std::scoped_lock lock(mutex_);
    // Of the prefixes that match, the longest sorts last.
    for (auto next = grants_.upper_bound(spelled); next != grants_.begin();) {
      if (spelled.starts_with((--next)->first)) return next->second;
    }
    return {};
  }

  std::shared_ptr<const S3Client> client_for(const std::string& location) {
    const Properties properties = properties_for(location);
    const std::string key = fmt::format("{}", properties);
    const std::scoped_lock lock(mutex_);
    auto client = clients_.find(key);
    if (!client) clients_.insert(key, client = std::make_shared<const S3Client>(properties), 1);
    return client;
  }

  S3ClientSource source_for(const std::string& location) {
    return [self = shared_from_this(), location] { return self->client_for(location); };
  }

  const Properties properties_;
  std::mutex mutex_;
  std::mutex renewal_mutex_;
  std::map<std::string, Grant> grants_;
  LruCache<S3Client> clients_{kCachedClients};
};

}  // namespace

std::shared_ptr<Storage> make_s3_storage(const Storage& owner, Properties properties) {
  return std::make_shared<S3Storage>(owner, std::move(properties));
}

}  // namespace skipstone::io
