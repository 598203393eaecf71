#include <sandstorm/core/spi/Log.h>
#include <sandstorm/lib/io/EventLoop.h>
#include <sys/epoll.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/container/static_vector.hpp>
#include <span>

namespace seda::sandstorm::lib::io {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Resolver = asio::ip::basic_resolver<asio::ip::tcp, Executor>;
using boost::system::error_code;

/// While sockets keep the loop busy, it looks at the alarms this often.
constexpr core::Millis kAlarmPrecision{1};

int makeEpollSet() {
  const int set = epoll_create1(EPOLL_CLOEXEC);
  if (set < 0) throw std::system_error(errno, std::generic_category(), "cannot make an epoll set");
  return set;
}

}  // namespace

struct EventLoop::State {
  /// A cue for a waiter, or else a function to call.
  struct Work {
    std::shared_ptr<Waiter> waiter{};
    Cue cue = Cue::Soon;
    std::function<void()> action{};
  };

  /// A socket may have two cues, and a wait may have added one piece beforehand.
  using Batch = boost::container::static_vector<Work, 2 * core::PollSource::kLargestBatch + 1>;

  explicit State(core::Logger logger) : log(std::move(logger)) {}

  template <class Action>
  void logFailure(Action action) noexcept {
    try {
      action();
    } catch (...) {
      if (const auto more = failures.admit())
        log.error("the I/O loop caught ", core::describeCurrentException(), *more);
    }
  }

  /// Asio's handlers do no work themselves, but only add it to the batch.
  void post(Work work) {
    asio::post(context, [this, work = std::move(work)]() mutable { batch.push_back(std::move(work)); });
    askAsioAt = core::TimePoint();
  }

  void gatherFromAsio(int most) {
    const core::TimePoint now = core::RealClock::now();
    if (now < askAsioAt.load()) return;
    askAsioAt = now + kAlarmPrecision;
    while (context.poll_one() > 0) {
      if (std::ssize(batch) < most) continue;
      askAsioAt = now;
      break;
    }
  }

  void gatherFromSockets(int most) {
    std::array<epoll_event, kLargestBatch> events;
    const int count = epoll_wait(sockets.native_handle(), events.data(), most, 0);
    if (count <= 0) return;
    const std::lock_guard lock(waitersMutex);
    for (const epoll_event& event : std::span(events).first(count)) {
      std::shared_ptr<Waiter> waiter = waiters[event.data.fd].lock();
      if (!waiter) continue;
      // Urgent data also cuts a read short.
      const bool isLast = (event.events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) != 0;
      if ((event.events & (EPOLLOUT | EPOLLHUP | EPOLLERR)) != 0) {
        const bool alsoInput = event.events != EPOLLOUT;
        batch.push_back({alsoInput ? waiter : std::move(waiter), Cue::Writable});
      }
      if (event.events != EPOLLOUT)
        batch.push_back({std::move(waiter), isLast ? Cue::LastInput : Cue::Readable});
    }
  }

  core::Logger log;
  core::LogThrottle failures;

  std::mutex waitersMutex;
  std::vector<std::weak_ptr<Waiter>> waiters;  ///< By descriptor.

  std::atomic<core::TimePoint> askAsioAt;
  asio::io_context context{1};
  asio::executor_work_guard<Executor> endless{context.get_executor()};
  asio::posix::basic_stream_descriptor<Executor> sockets{context, makeEpollSet()};

  // These belong to the thread that polls.
  Batch batch;
  bool awaitsSockets = false;
};

EventLoop::EventLoop(core::Logger log) : state_(std::make_unique<State>(std::move(log))) {}
EventLoop::~EventLoop() = default;

int EventLoop::gather(int most) noexcept {
  State& state = *state_;
  state.logFailure([&] { state.gatherFromAsio((most + 1) / 2); });
  state.gatherFromSockets(std::max(most - static_cast<int>(state.batch.size()), 1));
  return static_cast<int>(state.batch.size());
}

void EventLoop::await() noexcept {
  State& state = *state_;
  state.logFailure([&] {
    if (!state.awaitsSockets) {
      state.sockets.async_wait(asio::posix::descriptor_base::wait_read,
                               [&state](const error_code& /*error*/) { state.awaitsSockets = false; });
    }
    state.awaitsSockets = true;
    state.context.run_one();
  });
}

void EventLoop::perform(const std::function<void()>& handOver) noexcept {
  State::Batch batch = std::move(state_->batch);
  state_->batch.clear();
  handOver();
  for (State::Work& each : batch) {
    const State::Work work = std::move(each);
    if (work.cue != Cue::None)
      state_->logFailure([&] { work.waiter ? work.waiter->wake(work.cue) : work.action(); });
  }
}

void EventLoop::post(std::function<void()> work) { state_->post({.action = std::move(work)}); }
void EventLoop::post(std::shared_ptr<Waiter> waiter) { state_->post({.waiter = std::move(waiter)}); }

void EventLoop::interrupt() noexcept {
  asio::post(state_->context, [] {});
}

void EventLoop::drain() noexcept {
  for (state_->askAsioAt = core::TimePoint(); gather(kLargestBatch) > 0;
       state_->askAsioAt = core::TimePoint())
    perform([] {});
}

void EventLoop::resolve(const std::string& host, int port, Resolved then) {
  if (const std::optional<Address> numeric = Address::parse(host, port))
    return post([address = *numeric, then = std::move(then)] { then({address}, ""); });
  auto resolver = std::make_shared<Resolver>(state_->context);
  resolver->async_resolve(
      host, std::to_string(port), Resolver::numeric_service,
      [this, resolver, then = std::move(then)](const error_code& error,
                                               const Resolver::results_type& results) {
        std::vector<Address> addresses;
        for (const auto& result : results)
          addresses.emplace_back(result.endpoint().data(), result.endpoint().size());
        post([then, addresses, cause = error ? error.message() : ""] { then(addresses, cause); });
      });
}

struct Registration::Timer
    : asio::basic_waitable_timer<core::RealClock, asio::wait_traits<core::RealClock>, Executor> {
  using basic_waitable_timer::basic_waitable_timer;
};

Registration::Registration(EventLoop& loop) : loop_(*loop.state_) {}
Registration::~Registration() { release(); }

void Registration::assign(Descriptor descriptor) {
  release();
  descriptor_ = std::move(descriptor);
}

/// Closing it would leave it in the set if another process has it open too.
Descriptor Registration::release() {
  if (std::exchange(watched_, false)) {
    epoll_ctl(loop_.sockets.native_handle(), EPOLL_CTL_DEL, descriptor(), nullptr);
    const std::lock_guard lock(loop_.waitersMutex);
    loop_.waiters[descriptor()].reset();
  }
  watchesOutput_ = false;
  return Descriptor(descriptor_.release());
}

void Registration::watch(const std::shared_ptr<Waiter>& waiter, bool output) {
  if (!watched_) {
    const std::lock_guard lock(loop_.waitersMutex);
    loop_.waiters.resize(std::max<std::size_t>(loop_.waiters.size(), descriptor() + 1));
    loop_.waiters[descriptor()] = waiter;
  }
  epoll_event event{.events = EPOLLET | EPOLLIN | EPOLLRDHUP | EPOLLPRI | (output ? EPOLLOUT : 0U),
                    .data = {.fd = descriptor()}};
  if (epoll_ctl(loop_.sockets.native_handle(), watched_ ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, descriptor(),
                &event) != 0)
    throw std::bad_alloc();
  watched_ = true;
  watchesOutput_ = output;
}

void Registration::setAlarm(core::TimePoint time, std::shared_ptr<Waiter> waiter) {
  if (!timer_) timer_ = std::make_unique<Timer>(loop_.context);
  timer_->expires_at(time);
  timer_->async_wait([&loop = loop_, waiter = std::move(waiter)](const error_code& error) mutable {
    // Even a cancelled alarm may be the last to hold its waiter, whose end may run the application's code.
    loop.batch.push_back(
        {std::move(waiter), error != asio::error::operation_aborted ? Cue::Alarm : Cue::None});
  });
}

void Registration::cancelAlarm() {
  if (timer_) timer_->cancel();
}

}  // namespace seda::sandstorm::lib::io
