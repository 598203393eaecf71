#include <sandstorm/core/spi/Log.h>
#include <sandstorm/lib/io/EventLoop.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/posix/basic_stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

namespace seda::sandstorm::lib::io {
namespace {

namespace asio = boost::asio;
using Executor = asio::io_context::executor_type;
using Resolver = asio::ip::basic_resolver<asio::ip::tcp, Executor>;
using boost::system::error_code;

/// A poll takes in no more than this, so that the stages see the first of it while it is still in the cache.
constexpr int kPollBatch = 8;

}  // namespace

struct EventLoop::State {
  explicit State(core::Logger logger) : log(std::move(logger)) {}

  /// Returns whether a handler ran.
  bool run(std::size_t (asio::io_context::*one)()) noexcept {
    try {
      return (context.*one)() > 0;
    } catch (...) {
      if (const auto more = failures.admit())
        log.error("the I/O loop caught ", core::describeCurrentException(), *more);
      return true;
    }
  }

  /// Every handler that does any work is wrapped in this.
  template <class Work>
  auto handler(Work work) {
    return [this, work = std::move(work)](const auto&... results) {
      if (const auto* first = std::exchange(waitIsOver, nullptr)) (*first)();
      work(results...);
    };
  }

  auto waking(std::shared_ptr<Waiter> waiter, Cue cue) {
    return handler([waiter = std::move(waiter), cue](const error_code& error) {
      if (error != asio::error::operation_aborted) waiter->wake(cue);
    });
  }

  const std::function<void()>* waitIsOver = nullptr;  ///< The polling thread's.
  core::Logger log;
  core::LogThrottle failures;
  asio::io_context context{1};
  asio::executor_work_guard<Executor> endless{context.get_executor()};
};

EventLoop::EventLoop(core::Logger log) : state_(std::make_unique<State>(std::move(log))) {}
EventLoop::~EventLoop() = default;

void EventLoop::poll() noexcept {
  for (int i = 1; i < kPollBatch && state_->run(&asio::io_context::poll_one); ++i) {
  }
}

void EventLoop::await(const std::function<void()>& waitIsOver) noexcept {
  state_->waitIsOver = waitIsOver ? &waitIsOver : nullptr;
  state_->run(&asio::io_context::run_one);
  state_->waitIsOver = nullptr;
}

void EventLoop::post(std::function<void()> work) {
  asio::post(state_->context, state_->handler(std::move(work)));
}

void EventLoop::interrupt() noexcept {
  asio::post(state_->context, [] {});
}

void EventLoop::drain() noexcept {
  while (state_->run(&asio::io_context::poll_one)) {
  }
}

void EventLoop::resolve(const std::string& host, int port, Resolved then) {
  if (const std::optional<Address> numeric = Address::parse(host, port))
    return post([address = *numeric, then = std::move(then)] { then({address}, ""); });
  auto resolver = std::make_shared<Resolver>(state_->context);
  resolver->async_resolve(
      host, std::to_string(port), Resolver::numeric_service,
      state_->handler(
          [resolver, then = std::move(then)](const error_code& error, const Resolver::results_type& results) {
            std::vector<Address> addresses;
            for (const auto& result : results)
              addresses.emplace_back(result.endpoint().data(), result.endpoint().size());
            then(std::move(addresses), error ? error.message() : "");
          }));
}

struct Registration::State {
  explicit State(EventLoop::State& owner) : loop(owner), descriptor(owner.context), timer(owner.context) {}

  EventLoop::State& loop;
  asio::posix::basic_stream_descriptor<Executor> descriptor;
  asio::basic_waitable_timer<core::RealClock, asio::wait_traits<core::RealClock>, Executor> timer;
};

Registration::Registration(EventLoop& loop) : state_(std::make_unique<State>(*loop.state_)) {}
Registration::~Registration() = default;

void Registration::assign(Descriptor descriptor) {
  release();
  error_code error;
  state_->descriptor.assign(descriptor.get(), error);
  if (error) throw std::system_error(error, "cannot watch a socket");
  descriptor_ = descriptor.release();
}

/// Unlike Asio's close, this takes the socket out of epoll even if another process has it open too.
Descriptor Registration::release() {
  return Descriptor(std::exchange(descriptor_, -1) >= 0 ? state_->descriptor.release() : -1);
}

void Registration::await(Cue direction, std::shared_ptr<Waiter> waiter) {
  using Base = asio::posix::descriptor_base;
  state_->descriptor.async_wait(direction == Cue::Readable ? Base::wait_read : Base::wait_write,
                                state_->loop.waking(std::move(waiter), direction));
}

void Registration::setAlarm(core::TimePoint time, std::shared_ptr<Waiter> waiter) {
  state_->timer.expires_at(time);
  state_->timer.async_wait(state_->loop.waking(std::move(waiter), Cue::Alarm));
}

void Registration::cancelAlarm() { state_->timer.cancel(); }

}  // namespace seda::sandstorm::lib::io
