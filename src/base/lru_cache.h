// Immutable parsed objects by key, within a byte capacity; the least recently used go first. Thread-safe.
// An evicted object lives on while someone holds it.
#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>

namespace skipstone {

template <typename T>
class LruCache {
 public:
  explicit LruCache(int64_t capacity_bytes) : capacity_(capacity_bytes) {}

  std::shared_ptr<const T> find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = positions_.find(key);
    if (found == positions_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->object;
  }

  // Replaces any object under the key. Insert an object again when its size has changed.
  void insert(const std::string& key, std::shared_ptr<const T> object, int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = positions_.find(key); found != positions_.end()) erase(found->second);
    entries_.push_front({key, std::move(object), bytes});
    positions_[key] = entries_.begin();
    used_ += bytes;
    while (used_ > capacity_) erase(std::prev(entries_.end()));
  }

  void erase(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = positions_.find(key); found != positions_.end()) erase(found->second);
  }

  // Evicts objects until at most `bytes` are held, and returns how many are.
  int64_t shrink_to(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    while (!entries_.empty() && (used_ > bytes || bytes == 0)) erase(std::prev(entries_.end()));
    return used_;
  }

 private:
  struct Entry {
    std::string key;
    std::shared_ptr<const T> object;
    int64_t bytes;
  };
  using Position = typename std::list<Entry>::iterator;

  void erase(Position position) {
    used_ -= position->bytes;
    positions_.erase(position->key);
    entries_.erase(position);
  }

  std::mutex mutex_;
  int64_t capacity_;
  int64_t used_ = 0;
  std::list<Entry> entries_;
  std::unordered_map<std::string, Position> positions_;
};

}  // namespace skipstone
