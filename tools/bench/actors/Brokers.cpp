// The workloads of the Savina suite (Imam and Sarkar, 2014) in which one actor brings others together.
#include <deque>

#include "Actors.h"

namespace bench {
namespace {

enum Kind : std::int32_t { Start, Stop, Visit, Meet, Parted, Transfer, Deposit, Done, Item, Hungry };

/// Pairs its visitors, until it has arranged `meetings`.
struct Mall final : Actor {
  explicit Mall(int count) : meetings(count) {}
  void receive(Message visit) override {
    if (meetings == 0) return system->send(visit.peer, {.kind = Stop});
    if (waiting == nullptr) {
      waiting = visit.peer;
      return;
    }
    --meetings;
    system->send(std::exchange(waiting, nullptr), {.kind = Meet, .tag = visit.tag, .peer = visit.peer});
  }
  int meetings;
  Address waiting = nullptr;
};

/// Two that meet both take the third colour, or keep the one that they share.
struct Chameneos final : Actor {
  Chameneos(Finish& line, Address place, int first) : finish(line), mall(place), colour(first) {}
  void receive(Message message) override {
    if (message.kind == Stop) return finish.report(meetings);
    if (message.kind == Meet) {
      colour = colour == message.tag ? colour : 3 - colour - message.tag;
      system->send(message.peer, {.kind = Parted, .tag = colour});
    }
    if (message.kind == Parted) colour = message.tag;
    meetings += message.kind == Start ? 0 : 1;
    system->send(mall, {.kind = Visit, .tag = colour, .peer = self});
  }
  Finish& finish;
  Address mall;
  int colour;
  int meetings = 0;
};

Nanos chameneos(ActorSystem& system, Finish& finish) {
  constexpr int kMeetings = 200'000;
  Address mall = system.spawn<Mall>(kMeetings).self;
  std::vector<Address> all;
  while (all.size() < 100) all.push_back(system.spawn<Chameneos>(finish, mall, all.size() % 3).self);
  finish.expect(static_cast<int>(all.size()));
  const auto start = Clock::now();
  for (Address one : all) system.send(one, {.kind = Start});
  finish.await(std::int64_t{2} * kMeetings);
  return Clock::now() - start;
}

/// While it waits for a deposit to be confirmed, it puts every other message off.
struct Account final : Actor {
  Account(Finish& line, Address bank, int index) : finish(line), teller(bank), number(index) {}

  void receive(Message message) override {
    if (message.kind != Done) return waits ? putOff.push_back(message) : serve(message);
    system->send(teller, {.kind = Done});
    for (waits = false; !waits && !putOff.empty(); putOff.pop_front()) serve(putOff.front());
  }

  void serve(Message message) {
    if (message.kind == Stop) return finish.report(balance * number);
    waits = message.kind == Transfer;
    balance += waits ? -message.value : message.value;
    system->send(message.peer, {.kind = waits ? Deposit : Done, .value = message.value, .peer = self});
  }

  Finish& finish;
  Address teller;
  int number;
  std::int64_t balance = 0;
  bool waits = false;
  std::deque<Message> putOff;
};

constexpr std::size_t kAccounts = 1000;
constexpr std::size_t kTransfers = 50'000;

/// Money goes only to higher numbers, so no two accounts wait for each other.
struct Order {
  explicit Order(std::size_t index)
      : from(pick(scramble(3 * index), kAccounts * 8 / 10)),
        to(from + 1 + pick(scramble(3 * index + 1), kAccounts - from - 1)),
        amount(static_cast<int>(scramble(3 * index + 2) % 1000)) {}
  std::size_t from;
  std::size_t to;
  int amount;
};

struct Teller final : Actor {
  void receive(Message message) override {
    for (std::size_t i = 0; message.kind == Start && i < kTransfers; ++i) {
      const Order order(i);
      system->send(accounts[order.from],
                   {.kind = Transfer, .value = order.amount, .peer = accounts[order.to]});
    }
    if (message.kind == Start || ++done < kTransfers) return;
    for (Address account : accounts) system->send(account, {.kind = Stop});
  }
  std::vector<Address> accounts;
  std::size_t done = 0;
};

Nanos banking(ActorSystem& system, Finish& finish) {
  std::int64_t checksum = 0;
  for (std::size_t i = 0; i < kTransfers; ++i)
    checksum += Order(i).amount * static_cast<std::int64_t>(Order(i).to - Order(i).from);
  auto& teller = system.spawn<Teller>();
  for (std::size_t i = 0; i < kAccounts; ++i)
    teller.accounts.push_back(system.spawn<Account>(finish, teller.self, i).self);
  finish.expect(kAccounts);
  const auto start = Clock::now();
  system.send(teller.self, {.kind = Start});
  finish.await(checksum);
  return Clock::now() - start;
}

constexpr int kProducers = 40;
constexpr int kConsumers = 40;
constexpr int kItemsEach = 1000;

/// Hands items to hungry consumers, and asks producers for more while it has slots for them.
struct Buffer final : Actor {
  static constexpr std::size_t kSlots = 50;

  void receive(Message message) override {
    if (message.kind == Item) items.push_back(message.value);
    (message.kind == Item ? producers : consumers).push_back(message.peer);
    for (; !items.empty() && !consumers.empty(); items.pop_front(), consumers.pop_front(), --left)
      system->send(consumers.front(), {.kind = Item, .value = items.front()});
    for (; !producers.empty() && items.size() + kProducers < kSlots + producers.size(); producers.pop_front())
      system->send(producers.front(), {.kind = Start});
    for (; left == 0 && !consumers.empty(); consumers.pop_front())
      system->send(consumers.front(), {.kind = Stop});
  }

  std::deque<int> items;
  std::deque<Address> producers;
  std::deque<Address> consumers;
  int left = kProducers * kItemsEach;
};

struct Producer final : Actor {
  Producer(Finish& line, Address to) : finish(line), buffer(to) {}
  void receive(Message /*message*/) override {
    made < kItemsEach ? system->send(buffer, {.kind = Item, .value = ++made, .peer = self})
                      : finish.report(0);
  }
  Finish& finish;
  Address buffer;
  int made = 0;
};

struct Consumer final : Actor {
  Consumer(Finish& line, Address from) : finish(line), buffer(from) {}
  void receive(Message message) override {
    sum += message.value;
    message.kind == Stop ? finish.report(sum) : system->send(buffer, {.kind = Hungry, .peer = self});
  }
  Finish& finish;
  Address buffer;
  std::int64_t sum = 0;
};

/// Unlike Savina's, the producers and consumers compute nothing, so that messages are all that is timed.
Nanos boundedBuffer(ActorSystem& system, Finish& finish) {
  Address buffer = system.spawn<Buffer>().self;
  std::vector<Address> all;
  while (all.size() < kProducers) all.push_back(system.spawn<Producer>(finish, buffer).self);
  while (all.size() < kProducers + kConsumers) all.push_back(system.spawn<Consumer>(finish, buffer).self);
  finish.expect(kProducers + kConsumers);
  const auto start = Clock::now();
  for (Address one : all) system.send(one, {.kind = Start});
  finish.await(std::int64_t{kProducers} * kItemsEach * (kItemsEach + 1) / 2);
  return Clock::now() - start;
}

const WorkloadEntry kChameneos("chameneos", chameneos);
const WorkloadEntry kBanking("banking", banking);
const WorkloadEntry kBuffer("buffer", boundedBuffer);

}  // namespace
}  // namespace bench
