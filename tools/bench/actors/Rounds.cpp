// Workloads in which messages go round: three of the Savina suite (Imam and Sarkar, 2014), and scatter and
// gather.
#include "Actors.h"

namespace bench {
namespace {

/// Passes a token on, which counts down and adds up the tags of those it has met.
struct Link final : Actor {
  Link(Finish& line, int number) : finish(line), tag(number) {}
  void receive(Message token) override {
    const Message next{.tag = token.tag - 1, .value = token.value + tag};
    next.tag > 0 ? system->send(neighbour, next) : finish.report(next.value);
  }
  Finish& finish;
  int tag;
  Address neighbour = nullptr;
};

Workload ring(int size, int hops) {
  return [=](ActorSystem& system, Finish& finish) {
    Link& first = system.spawn<Link>(finish, 1);
    Link* last = &first;
    for (int number = 2; number <= size; ++number) {
      Link& link = system.spawn<Link>(finish, number);
      std::exchange(last, &link)->neighbour = link.self;
    }
    last->neighbour = first.self;
    const auto start = Clock::now();
    system.send(first.self, {.tag = hops});
    finish.await(std::int64_t{hops} * (size + 1) / 2);
    return Clock::now() - start;
  };
}

enum Kind : std::int32_t { Start, Question, Answer };

/// Answers with twice the number, and asks others, `width` at a time, until it has had `rounds` of answers.
struct Asker final : Actor {
  Asker(Finish& line, const std::vector<Address>& all, int count, int atOnce)
      : finish(line), others(all), rounds(count), width(atOnce), draws(all.size() << 32) {}

  void receive(Message message) override {
    if (message.kind == Question)
      return system->send(message.peer, {.kind = Answer, .value = 2 * message.value});
    sum += message.value;
    if (message.kind == Answer && --awaited > 0) return;
    if (rounds == 0) return finish.report(sum);
    for (awaited = 0; awaited < width; ++awaited)
      system->send(others[pick(scramble(++draws), others.size())],
                   {.kind = Question, .value = rounds, .peer = self});
    --rounds;
  }

  Finish& finish;
  const std::vector<Address>& others;
  int rounds;
  int width;
  std::uint64_t draws;
  int awaited = 0;
  std::int64_t sum = 0;
};

/// Of `size` actors, the first `askers` ask.
Workload questions(int size, int askers, int rounds, int width) {
  return [=](ActorSystem& system, Finish& finish) {
    std::vector<Address> all;
    while (std::ssize(all) < size) all.push_back(system.spawn<Asker>(finish, all, rounds, width).self);
    finish.expect(askers);
    const auto start = Clock::now();
    for (int i = 0; i < askers; ++i) system.send(all[i], {.kind = Start});
    finish.await(std::int64_t{askers} * width * rounds * (rounds + 1));
    return Clock::now() - start;
  };
}

const WorkloadEntry kPingPong("pingpong", ring(2, 2 * 40'000));
const WorkloadEntry kRing("ring", ring(100, 100'000));
const WorkloadEntry kBig("big", questions(120, 120, 20'000, 1));
const WorkloadEntry kScatter("scatter", questions(64, 1, 10'000, 16));

}  // namespace
}  // namespace bench
