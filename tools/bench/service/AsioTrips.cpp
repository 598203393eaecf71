// A round trip between Asio coroutines on two strands. Neither way has a timeout, which would cost more.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/experimental/concurrent_channel.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <list>

#include "Measurement.h"

namespace bench {
namespace {

namespace asio = boost::asio;
using Strand = asio::strand<asio::io_context::executor_type>;
using Channel = asio::experimental::concurrent_channel<void(boost::system::error_code, int)>;

constexpr int kTripsInRound = 100'000;

asio::awaitable<int> answer(int value) { co_return value + 1; }

asio::awaitable<void> askBySpawning(Strand service, int count) {
  for (int trips = 0; trips < count;)
    trips = co_await asio::co_spawn(service, answer(trips), asio::use_awaitable);
}

/// Each sends one more than it has received.
asio::awaitable<void> relay(Channel& from, Channel& to, int count) {
  for (int trips = 0; trips < count; ++trips) {
    const int value = co_await from.async_receive(asio::use_awaitable);
    to.try_send(boost::system::error_code(), value + 1);
  }
}

/// So many askers, by "spawn" or by "channel". One thread is Asio's best case, since nothing runs in
/// parallel.
Figures asioTrips(const Arguments& arguments) {
  const int askers = std::stoi(arguments.at(0));
  return nanosEach(kTripsInRound, [&] {
    asio::io_context context(1);
    const Strand asker = asio::make_strand(context);
    const Strand service = asio::make_strand(context);
    std::list<Channel> channels;
    for (int i = 0; i < askers; ++i) {
      if (arguments.at(1) == "spawn") {
        asio::co_spawn(asker, askBySpawning(service, kTripsInRound / askers), asio::detached);
        continue;
      }
      Channel& questions = channels.emplace_back(service, 1);
      Channel& answers = channels.emplace_back(asker, 1);
      asio::co_spawn(service, relay(questions, answers, kTripsInRound / askers), asio::detached);
      asio::co_spawn(asker, relay(answers, questions, kTripsInRound / askers), asio::detached);
      questions.try_send(boost::system::error_code(), 0);
    }
    context.run();
  });
}

const Offer kAsioTrips("asiotrips", asioTrips);

}  // namespace
}  // namespace bench
