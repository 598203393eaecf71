// A request is a tree. Its root is made where it begins, and a child wherever something is added that covers
// only what follows from there: a tighter deadline, a controller's permit, a place under maxInFlight, a span.
//
// Each envelope, timer and running call holds the node that it works for, and each child holds its parent.
// So a node is destroyed when all that followed from it has finished, and a subclass's destructor is where
// that takes effect. It may take a queue's lock, so never let go of a node under one.
#pragma once

#include <sandstorm/api/EventPool.h>
#include <sandstorm/api/RequestContext.h>
#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/request/TraceContext.h>

#include <boost/smart_ptr/intrusive_ptr.hpp>

namespace seda::sandstorm::core {

class Recording;
class Request;
using RequestRef = boost::intrusive_ptr<Request>;

/// Any thread may use a node. Only its maker changes its facts, before it shares it.
class Request {
 public:
  /// What a child inherits. The pointers are to parts of the node or of its ancestors.
  struct Facts {
    TimePoint deadline = kNever;
    Nanos budget = Nanos::max();  ///< How far off the deadline was when it was set.
    Nanos target = Nanos::max();  ///< The tightest of the path controllers that have admitted it.
    const TraceContext* trace = nullptr;
    Recording* recording = nullptr;
    SpanId span = 0;  ///< The parent of the next.
    int requestClass = -1;
    bool awaitsSampling = false;  ///< It began outside any queue, and no tracer has seen it.
    std::uint8_t joins = 0;       ///< How many batches it has been merged in.
    std::uint8_t probes = 0;      ///< How many stages measure how long it takes: see Expiry.
  };

  /// A null parent makes a root.
  explicit Request(RequestRef parent) noexcept
      : facts(parent ? parent->facts : Facts()),
        root_(parent ? parent->root_ : this),
        parent_(parent.detach()) {}
  Request(const Request&) = delete;
  Request& operator=(const Request&) = delete;
  virtual ~Request() = default;

#ifndef SANDSTORM_SANITIZED
  static void* operator new(std::size_t size) { return api::detail::poolAllocate(size); }
  static void operator delete(void* block, std::size_t size) noexcept { api::detail::poolFree(block, size); }
#endif

  template <class Node = Request, class... Args>
  static boost::intrusive_ptr<Node> make(Args&&... args) {
    static_assert(sizeof(Node) <= api::detail::kPoolLargestBlock);
    return {new Node(std::forward<Args>(args)...), false};
  }

  /// A node with that deadline, or `request` itself if it has a sooner one. It may be null.
  static RequestRef tighten(RequestRef request, TimePoint now, Nanos budget);

  /// A child that carries `trace`.
  static RequestRef withTrace(RequestRef request, TraceContext trace);

  /// One node for what follows from several requests at once. It is null if there are none.
  static RequestRef join(std::span<Request* const> requests);

  /// A root with the same deadline, class and trace id, which keeps nothing unfinished.
  [[nodiscard]] RequestRef loosened() const;

  /// Another hold, for the thread that has one which no other thread reads.
  [[gnu::always_inline]] RequestRef share() noexcept {
    if (holds_.load(std::memory_order_acquire) != 1) return this;
    holds_.store(2, std::memory_order_relaxed);
    return {this, false};
  }

  [[nodiscard]] bool isSameRequest(const Request& other) const { return root_ == other.root_; }

  /// Whether it or an ancestor has a place in that stage's queue.
  [[nodiscard]] bool hasPlaceIn(const void* queue) const;

  /// The queue in which it has last taken a place, or null.
  [[nodiscard]] const void* lastPlace() const;
  [[nodiscard]] bool hasAnyPlace() const { return lastPlace() != nullptr; }

  [[nodiscard]] bool isCancelled() const { return root_->cancelled_.load(std::memory_order_relaxed); }
  void cancel() { root_->cancelled_.store(true, std::memory_order_relaxed); }
  [[nodiscard]] bool isExpired(TimePoint now) const {
    return facts.deadline != kNever && (now >= facts.deadline || isCancelled());
  }

  /// One of its events has expired. That counts for each ancestor too which has the same deadline, or a
  /// target that is no longer than the budget. For the others a branch has been cut short, and the rest may
  /// be in time.
  void noteMiss() { noteMiss(facts); }
  [[nodiscard]] bool hasMissed() const { return missed_.load(std::memory_order_relaxed); }

  Facts facts;

 protected:
  /// The queues in which this node itself has a place.
  [[nodiscard]] virtual std::span<const void* const> places() const { return {}; }

 private:
  class Joint;

  /// The requests that it has joined.
  [[nodiscard]] virtual std::span<const RequestRef> members() const { return {}; }
  void noteMiss(const Facts& missed);

  friend void intrusive_ptr_add_ref(Request* request) noexcept {
    request->holds_.fetch_add(1, std::memory_order_relaxed);
  }
  friend void intrusive_ptr_release(Request* request) noexcept {
    if (request->letGo()) request->destroy();
  }

  /// Returns whether that was the last hold.
  bool letGo() noexcept {
    return holds_.load(std::memory_order_acquire) == 1 || holds_.fetch_sub(1, std::memory_order_acq_rel) == 1;
  }
  void destroy() noexcept;

  std::atomic<std::uint32_t> holds_{1};
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> missed_{false};
  Request* const root_;
  Request* const parent_;  ///< A hold, which destroy() gives up in a loop, since a chain may be long.
};

/// The calling thread's. It is empty between the calls of handlers.
[[gnu::tls_model("initial-exec")]] constinit inline thread_local api::detail::RunningRequest running;

/// Replaces `running` for a block.
class RunningScope {
 public:
  explicit RunningScope(const api::detail::RunningRequest& inner = {}) noexcept
      : outer_(std::exchange(running, inner)) {}
  RunningScope(const RunningScope&) = delete;
  RunningScope& operator=(const RunningScope&) = delete;
  ~RunningScope() { running = outer_; }

 private:
  const api::detail::RunningRequest outer_;
};

}  // namespace seda::sandstorm::core
