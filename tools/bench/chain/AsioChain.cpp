// A strand per stage on one io_context, with pooled events. A hop is `defer`, which marks a continuation and
// so wakes no other thread, and the executor's type is concrete.
#include <boost/asio/defer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <thread>

#include "Chain.h"

namespace bench {
namespace {

namespace asio = boost::asio;

class AsioChain final : public Chain {
 public:
  explicit AsioChain(Course& course)
      : course_(course), context_(poolSize()), guard_(context_.get_executor()) {
    for (std::size_t i = 0; i < course.stages; ++i) strands_.push_back(asio::make_strand(context_));
    for (int i = poolSize(); i > 0; --i) threads_.emplace_back([this] { context_.run(); });
  }

  ~AsioChain() override { guard_.reset(); }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    asio::post(strands_.front(), Visit{this, 0, newEvent(Allocation::Pooled, hops, sentAt)});
  }

 private:
  struct Visit {
    void operator()() {
      if (!chain->course_.visit(event)) return;
      const std::size_t next = chain->course_.after(stage);
      asio::defer(chain->strands_[next], Visit{chain, next, std::move(event)});
    }

    AsioChain* chain;
    std::size_t stage;
    EventPtr event;
  };

  Course& course_;
  asio::io_context context_;
  asio::executor_work_guard<asio::io_context::executor_type> guard_;
  std::vector<asio::strand<asio::io_context::executor_type>> strands_;
  std::vector<std::jthread> threads_;
};

const Contestant<AsioChain> kAsio("asio");

}  // namespace
}  // namespace bench
