#pragma once

#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/exec/Executor.h>

namespace seda::sandstorm::core {

/// Tasks that hold a ticket, first in first out, chained through the tasks. Only size() needs no lock.
class RunQueue {
 public:
  [[nodiscard]] int size() const { return size_.get(); }

  void push(Task& task) {
    task.nextInLine_ = nullptr;
    (last_ != nullptr ? last_->nextInLine_ : first_) = &task;
    last_ = &task;
    size_ += 1;
  }

  /// Null if it is empty.
  Task* pop() {
    Task* task = first_;
    if (task == nullptr) return nullptr;
    first_ = task->nextInLine_;
    if (first_ == nullptr) last_ = nullptr;
    size_ -= 1;
    return task;
  }

 private:
  Task* first_ = nullptr;
  Task* last_ = nullptr;
  Published<int> size_;
};

}  // namespace seda::sandstorm::core
