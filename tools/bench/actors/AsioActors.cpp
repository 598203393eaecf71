// A strand for each actor on one io_context, with messages by value. `defer` wakes no other thread before the
// sender returns, which suits some workloads, and `post` suits the others.
#include <boost/asio/defer.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/strand.hpp>
#include <deque>
#include <thread>

#include "Actors.h"

namespace bench {
namespace {

namespace asio = boost::asio;

template <bool kDefers>
class AsioActors final : public ActorSystem {
 public:
  AsioActors() {
    for (int i = poolSize(); i > 0; --i) threads_.emplace_back([this] { context_.run(); });
  }

  ~AsioActors() override { guard_.reset(); }

  void send(Address to, Message message) override {
    Box& box = *static_cast<Box*>(to);
    const auto deliver = [actor = box.actor.get(), message] { actor->receive(message); };
    kDefers ? asio::defer(box.strand, deliver) : asio::post(box.strand, deliver);
  }

 private:
  struct Box {
    std::unique_ptr<Actor> actor;
    asio::strand<asio::io_context::executor_type> strand;
  };

  Address adopt(std::unique_ptr<Actor> actor) override {
    return &boxes_.emplace_back(Box{std::move(actor), asio::make_strand(context_)});
  }

  asio::io_context context_{poolSize()};
  asio::executor_work_guard<asio::io_context::executor_type> guard_{context_.get_executor()};
  std::deque<Box> boxes_;
  std::vector<std::jthread> threads_;
};

const SystemEntry<AsioActors<true>> kDefer("asio");
const SystemEntry<AsioActors<false>> kPost("asio-post");

}  // namespace
}  // namespace bench
