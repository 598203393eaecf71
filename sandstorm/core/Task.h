// Task, the result of a coroutine, and whenAll().
//
// A lambda's captures stay in the lambda, so one that is a coroutine must outlive its task.
#pragma once

#include <array>
#include <coroutine>
#include <exception>
#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

namespace seda::sandstorm::core {

template <class T = void>
class Task;

namespace detail {

/// A coroutine never resumes another, but names it here for the runtime's loop. A direct transfer is no tail
/// call below -O2 or under a sanitizer, where a loop of them would overflow the stack.
struct Trampoline {
  std::coroutine_handle<> next;
};

class PromiseBase;

/// Something of the runtime's own that a coroutine can wait for.
class Awaitable {
 public:
  /// Returns whether the coroutine stays suspended.
  virtual bool suspend(PromiseBase& waiting) noexcept = 0;

 protected:
  ~Awaitable() = default;
};

class PromiseBase {
 public:
  static void* operator new(std::size_t size);
  static void operator delete(void* frame, std::size_t size) noexcept;

  std::suspend_always initial_suspend() noexcept { return {}; }
  auto final_suspend() noexcept { return End(*this); }
  void unhandled_exception() noexcept { error = std::current_exception(); }

  // Nothing else can be awaited, since it would not resume the handler on its stage.
  template <class T>
  auto await_transform(Task<T>& task) {
    return Call<T>(*this, task);
  }
  template <class T>
  auto await_transform(Task<T>&& task) {
    return Call<T>(*this, task);
  }
  auto await_transform(Awaitable& awaitable) noexcept { return Wait(*this, awaitable); }

  void runFor(const PromiseBase& caller) noexcept {
    // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): it does not see that a promise is constructed
    trampoline = caller.trampoline;
    continuation = caller.self;
  }

  std::coroutine_handle<> self;
  std::coroutine_handle<> continuation;
  Trampoline* trampoline = nullptr;
  std::size_t* unfinished = nullptr;  ///< If it is a branch of whenAll().
  std::exception_ptr error;

 private:
  struct End : std::suspend_always {
    explicit End(PromiseBase& ending) : promise(&ending) {}
    void await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
      if (promise->unfinished == nullptr || --*promise->unfinished == 0)
        promise->trampoline->next = promise->continuation;
    }
    PromiseBase* promise;
  };

  template <class T>
  struct Call : std::suspend_always {
    Call(PromiseBase& caller, Task<T>& called) : task(&called), callee(&promiseOf(called)) {
      callee->runFor(caller);
    }
    void await_suspend(std::coroutine_handle<> /*caller*/) const noexcept {
      callee->trampoline->next = callee->self;
    }
    T await_resume() const { return static_cast<T>(resultOf(*task)); }
    Task<T>* task;
    PromiseBase* callee;
  };

  struct Wait : std::suspend_always {
    Wait(PromiseBase& waiting, Awaitable& awaited) : promise(&waiting), awaitable(&awaited) {}
    [[nodiscard]] bool await_suspend(std::coroutine_handle<> /*self*/) const noexcept {
      return awaitable->suspend(*promise);
    }
    PromiseBase* promise;
    Awaitable* awaitable;
  };
};

template <class T>
using Value = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
struct Promise : PromiseBase {
  template <class Given = T>
  void return_value(Given&& given) {
    value.emplace(std::forward<Given>(given));
  }
  std::optional<T> value;
};

template <>
struct Promise<void> : PromiseBase {
  void return_void() noexcept {}
};

/// Begins each branch, and waits for all.
class Join final : public Awaitable {
 public:
  explicit Join(std::span<PromiseBase* const> branches) : branches_(branches) {}
  bool suspend(PromiseBase& waiting) noexcept override;

 private:
  std::span<PromiseBase* const> branches_;
  std::size_t unfinished_ = 0;
};

[[noreturn]] void throwSpentTask();

}  // namespace detail

/// What a coroutine returns. It begins when it is awaited, within the request that is running then, and
/// `co_await` gives its result or throws what it has thrown. Awaiting one twice throws std::logic_error.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type : detail::Promise<T> {
    Task get_return_object() noexcept {
      this->self = std::coroutine_handle<promise_type>::from_promise(*this);
      return Task(*this);
    }
  };

  Task(Task&& other) noexcept : promise_(std::exchange(other.promise_, nullptr)) {}
  Task& operator=(Task&& other) noexcept {
    std::swap(promise_, other.promise_);
    return *this;
  }
  ~Task() {
    if (promise_ != nullptr) promise_->self.destroy();
  }

  /// For the runtime: the first two before it begins, and the last when it is done.
  friend detail::PromiseBase* releaseFrame(Task task) {
    detail::PromiseBase* const promise = &promiseOf(task);
    task.promise_ = nullptr;
    return promise;
  }
  friend detail::PromiseBase& promiseOf(Task& task) {
    if (task.promise_ == nullptr || task.promise_->trampoline != nullptr) detail::throwSpentTask();
    return *task.promise_;
  }
  friend detail::Value<T> resultOf(Task& task) {
    if (task.promise_->error) std::rethrow_exception(task.promise_->error);
    if constexpr (std::is_void_v<T>) {
      return {};
    } else {
      return std::move(*task.promise_->value);
    }
  }

 private:
  explicit Task(promise_type& promise) : promise_(&promise) {}

  promise_type* promise_;
};

/// Runs the tasks together, and gives their results in order, with a std::monostate for each Task<>. They
/// take turns and never run at once, so what they share needs no lock. It waits for all of them even if one
/// fails, and then throws for the first in order that has.
template <class... T>
Task<std::tuple<detail::Value<T>...>> whenAll(Task<T>... tasks) {
  const std::array<detail::PromiseBase*, sizeof...(T)> branches{&promiseOf(tasks)...};
  detail::Join join(branches);
  co_await join;
  std::tuple<detail::Value<T>...> results{resultOf(tasks)...};
  co_return results;
}

/// The same for any number of one kind.
template <class T>
Task<std::vector<detail::Value<T>>> whenAll(std::vector<Task<T>> tasks) {
  std::vector<detail::PromiseBase*> branches;
  branches.reserve(tasks.size());
  for (Task<T>& task : tasks) branches.push_back(&promiseOf(task));
  detail::Join join(branches);
  co_await join;
  std::vector<detail::Value<T>> results;
  results.reserve(tasks.size());
  for (Task<T>& task : tasks) results.push_back(resultOf(task));
  co_return results;
}

}  // namespace seda::sandstorm::core
