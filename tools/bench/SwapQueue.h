#pragma once

#include <condition_variable>
#include <mutex>
#include <vector>

namespace bench {

/// The queue of a thread per stage, with a mutex and a condition variable. The thread takes all of it with
/// one swap, and a sender notifies only when it was empty, after unlocking.
template <class Item>
class alignas(64) SwapQueue {
 public:
  void push(Item&& item) {
    std::unique_lock lock(mutex_);
    items_.push_back(std::move(item));
    const bool wasEmpty = items_.size() == 1;
    lock.unlock();
    if (wasEmpty) filled_.notify_one();
  }

  /// Waits for items, and puts them in `batch`, which is empty.
  void takeAll(std::vector<Item>& batch) {
    std::unique_lock lock(mutex_);
    filled_.wait(lock, [this] { return !items_.empty(); });
    batch.swap(items_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable filled_;
  std::vector<Item> items_;
};

}  // namespace bench
