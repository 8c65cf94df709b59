#include "base/cache.h"

#include <utility>

namespace skipstone {

void Cache::insert_untyped(const std::string& key, std::shared_ptr<const void> object, int64_t bytes) {
  const std::scoped_lock lock(budget_mutex_);
  objects_.insert(key, std::move(object), bytes);
  settle_with_budget();
}

void Cache::draw_on(std::shared_ptr<MemoryBudget> budget) {
  const std::scoped_lock lock(budget_mutex_);
  objects_.shrink_to(0);
  settle_with_budget();
  budget_ = std::move(budget);
}

void Cache::clear() {
  const std::scoped_lock lock(budget_mutex_);
  objects_.shrink_to(0);
  settle_with_budget();
}

// Makes what is acquired equal to what is held. Where the budget has no more to give, older objects make
// room.
void Cache::settle_with_budget() {
  if (!budget_) return;
  int64_t held = objects_.shrink_to(budget_->limit() / 4);
  if (held > acquired_) {
    if (budget_->try_acquire(held - acquired_)) {
      acquired_ = held;
      return;
    }
    held = objects_.shrink_to(acquired_);
  }
  if (held < acquired_) budget_->release(std::exchange(acquired_, held) - held);
}

}  // namespace skipstone
