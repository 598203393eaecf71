#pragma once

#include <sandstorm/api/Types.h>

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace seda::sandstorm::core {
class Request;
}

namespace seda::sandstorm::api {
namespace detail {

/// What a thread is working for.
struct RunningRequest {
  core::Request* request = nullptr;
  const QueueElementIF* event = nullptr;  ///< The one that the handler has been given, if that is just one.

  /// What a DeadlineScope adds to events that have a request of their own.
  std::chrono::steady_clock::time_point limit = std::chrono::steady_clock::time_point::max();

  bool watchesSends = false;  ///< The handler's call has to see each event that is sent.
  bool isChosen = false;      ///< By a RequestScope, which overrides an event's own.
  bool isExpired = false;     ///< The call is of handleExpired().
};

}  // namespace detail

/// A request's deadline, class and trace. They pass by themselves to whatever a handler sends, and to the
/// timers and file requests that it waits for. A request is finished when all that followed from it is.
///
/// An object of this class keeps its request unfinished. So keep one with work that you put aside, or give
/// to a thread of your own, and go on with that in a RequestScope. Threads may share one for reading.
class RequestContext {
 public:
  using Span = std::chrono::duration<double, std::milli>;

  /// What a source knows of a request that comes from outside the process.
  struct Origin {
    std::optional<Span> timeLeft{};
    int requestClass = -1;

    /// The W3C headers of those names. What is not valid is ignored.
    std::string_view traceParent{};
    std::string_view traceState{};
  };

  /// Of no request.
  RequestContext() = default;

  /// Begins a request.
  explicit RequestContext(const Origin& origin);

  RequestContext(const RequestContext& other) noexcept;
  RequestContext(RequestContext&& other) noexcept;
  RequestContext& operator=(RequestContext other) noexcept;
  ~RequestContext();

  /// The running request. For a batch it stands for all of the batch's: it has the latest of their deadlines
  /// and the highest of their classes.
  static RequestContext current();

  /// What `event` would get if it were sent now: for an event of the running batch, its own.
  static RequestContext of(const QueueElementIF& event);

  /// Whether there is a request.
  explicit operator bool() const { return request_ != nullptr; }

  /// By the clock of core::ssTimer::now().
  [[nodiscard]] std::optional<std::chrono::steady_clock::time_point> getDeadline() const;

  /// Nullopt if there is no deadline, and zero once it has expired.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> getTimeLeft() const;
  [[nodiscard]] bool isExpired() const;

  /// Makes the whole request expire now, wherever it has a deadline: nobody waits for its answer any more.
  void cancel() const;

  /// That of the event with which it began, or -1.
  [[nodiscard]] int getRequestClass() const;

  /// 32 hexadecimal digits, or "" if it has no trace.
  [[nodiscard]] std::string getTraceId() const;
  [[nodiscard]] bool isSampled() const;

  /// The W3C headers for a call that is made on the request's behalf. Each is "" if there is none to send.
  [[nodiscard]] std::string getTraceParent() const;
  [[nodiscard]] std::string getTraceState() const;

  /// For the runtime.
  explicit RequestContext(core::Request* request) noexcept;
  friend core::Request* requestOf(const RequestContext& context) { return context.request_; }

 private:
  core::Request* request_ = nullptr;
};

/// Within the block, the calling thread works for that request. Any thread may have one.
class RequestScope {
 public:
  explicit RequestScope(RequestContext context) noexcept;
  RequestScope(const RequestScope&) = delete;
  RequestScope& operator=(const RequestScope&) = delete;
  ~RequestScope();

 private:
  const RequestContext context_;
  const detail::RunningRequest outer_;
};

/// What is sent within the block is background work, which belongs to no request.
class DetachedScope : RequestScope {
 public:
  DetachedScope() noexcept : RequestScope(RequestContext()) {}
};

/// What is sent within the block expires `timeLeft` from now, unless it would sooner. If no request is
/// running, it begins one.
class DeadlineScope {
 public:
  explicit DeadlineScope(RequestContext::Span timeLeft);
  DeadlineScope(const DeadlineScope&) = delete;
  DeadlineScope& operator=(const DeadlineScope&) = delete;
  ~DeadlineScope();

 private:
  RequestContext context_;
  const detail::RunningRequest outer_;
};

}  // namespace seda::sandstorm::api
