// The workloads of the Savina suite (Imam and Sarkar, 2014) in which messages go one way.
#include <array>

#include "Actors.h"

namespace bench {
namespace {

enum Kind : std::int32_t { Item, End };

constexpr std::int64_t sumUpTo(std::int64_t last) { return last * (last + 1) / 2; }

/// Sends the numbers from 1 to the one that it is given, and then End.
struct Source final : Actor {
  explicit Source(Address to) : next(to) {}
  void receive(Message message) override {
    for (int number = 1; number <= message.value; ++number) system->send(next, {.value = number});
    system->send(next, {.kind = End});
  }
  Address next;
};

struct Adder final : Actor {
  explicit Adder(Finish& line) : finish(line) {}
  void receive(Message message) override {
    sum += message.value;
    if (message.kind == End) finish.report(sum);
  }
  Finish& finish;
  std::int64_t sum = 0;
};

Nanos counting(ActorSystem& system, Finish& finish) {
  constexpr std::int64_t kMessages = 1'000'000;
  const Source& source = system.spawn<Source>(system.spawn<Adder>(finish).self);
  const auto start = Clock::now();
  system.send(source.self, {.value = kMessages});
  finish.await(sumUpTo(kMessages));
  return Clock::now() - start;
}

/// An outside thread sends to 60 actors in turn.
Nanos forkJoinThroughput(ActorSystem& system, Finish& finish) {
  constexpr int kMessages = 10'000;
  std::array<Address, 60> adders{};
  for (Address& adder : adders) adder = system.spawn<Adder>(finish).self;
  finish.expect(adders.size());
  const auto start = Clock::now();
  for (int number = 1; number <= kMessages; ++number) {
    for (Address adder : adders)
      system.send(adder, {.kind = number < kMessages ? Item : End, .value = number});
  }
  finish.await(std::ssize(adders) * sumUpTo(kMessages));
  return Clock::now() - start;
}

struct OneShot final : Actor {
  explicit OneShot(Finish& line) : finish(line) {}
  void receive(Message message) override {
    finish.report(message.value);
    system->retire(self);
  }
  Finish& finish;
};

Nanos forkJoinCreate(ActorSystem& system, Finish& finish) {
  constexpr int kActors = 40'000;
  finish.expect(kActors);
  const auto start = Clock::now();
  for (int number = 1; number <= kActors; ++number)
    system.send(system.spawn<OneShot>(finish).self, {.value = number});
  finish.await(sumUpTo(kActors));
  return Clock::now() - start;
}

struct Filter final : Actor {
  Filter(std::uint32_t factor, Address to) : prime(factor), next(to) {}
  void receive(Message message) override {
    if (message.kind == End || static_cast<std::uint32_t>(message.value) % prime != 0)
      system->send(next, message);
  }
  std::uint32_t prime;
  Address next;
};

/// Each stage of a pipeline takes out the multiples of one prime.
Nanos filters(ActorSystem& system, Finish& finish) {
  constexpr std::int64_t kNumbers = 200'000;
  constexpr std::array<std::uint32_t, 16> kPrimes{53, 47, 43, 41, 37, 31, 29, 23, 19, 17, 13, 11, 7, 5, 3, 2};
  std::int64_t checksum = 0;
  for (std::uint32_t number = 1; number <= kNumbers; ++number)
    checksum += std::ranges::none_of(kPrimes, [&](auto prime) { return number % prime == 0; }) ? number : 0;
  Address first = system.spawn<Adder>(finish).self;
  for (const std::uint32_t prime : kPrimes) first = system.spawn<Filter>(prime, first).self;
  const Source& source = system.spawn<Source>(first);
  const auto start = Clock::now();
  system.send(source.self, {.value = kNumbers});
  finish.await(checksum);
  return Clock::now() - start;
}

const WorkloadEntry kCounting("counting", counting);
const WorkloadEntry kThroughput("throughput", forkJoinThroughput);
const WorkloadEntry kCreate("create", forkJoinCreate);
const WorkloadEntry kFilters("filters", filters);

}  // namespace
}  // namespace bench
