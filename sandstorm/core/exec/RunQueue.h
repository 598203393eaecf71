#pragma once

#include <sandstorm/core/exec/Executor.h>

#include <algorithm>

namespace seda::sandstorm::core {

/// Tasks that hold a ticket, first in first out, chained through the tasks. Only size() and empty() need no
/// lock.
class RunQueue {
 public:
  [[nodiscard]] int size() const { return size_.get(); }
  [[nodiscard]] bool empty() const { return size_.get() == 0; }

  void push(Runnable& task) {
    task.nextInLine_ = nullptr;
    link(task, task, 1);
  }

  /// Null if it is empty.
  Runnable* pop() {
    Runnable* task = first_;
    if (task == nullptr) return nullptr;
    first_ = task->nextInLine_;
    size_ -= 1;
    return task;
  }

  /// Moves all of `other` to the back.
  void append(RunQueue& other) {
    if (other.empty()) return;
    link(*other.first_, *other.last_, other.size());
    other.first_ = nullptr;
    other.size_.set(0);
  }

  /// Moves up to `count` from the front of `other` to the back.
  void append(RunQueue& other, int count) {
    if (count >= other.size()) return append(other);
    for (; count > 0; --count) push(*other.pop());
  }

 private:
  void link(Runnable& first, Runnable& last, int count) {
    (first_ != nullptr ? last_->nextInLine_ : first_) = &first;
    last_ = &last;
    size_ += count;
  }

  Runnable* first_ = nullptr;
  Runnable* last_ = nullptr;
  Published<int> size_;
};

}  // namespace seda::sandstorm::core
