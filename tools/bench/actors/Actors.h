// Graphs of any shape, which each contestant runs in its own way. The actors are the same for all.
#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "Measurement.h"

namespace bench {

/// The contestant's own record of an actor.
using Address = void*;

/// It fits in two registers, so that passing it costs every contestant little.
struct Message {
  std::int32_t kind : 8 = 0;
  std::int32_t tag : 24 = 0;
  std::int32_t value = 0;
  Address peer = nullptr;
};

class ActorSystem;

/// It gets one message at a time, and those of one sender in order.
class Actor {
 public:
  virtual ~Actor() = default;
  virtual void receive(Message message) = 0;

  ActorSystem* system = nullptr;
  Address self = nullptr;
};

/// Its destructor waits for the actors that are running. One outside thread makes all the actors.
class ActorSystem {
 public:
  virtual ~ActorSystem() = default;

  virtual void send(Address to, Message message) = 0;

  /// An actor calls it when it has had its last message.
  virtual void retire(Address /*self*/) {}

  /// The actor lasts until it retires, or as long as the system.
  template <class ActorType>
  ActorType& spawn(auto&&... arguments) {
    auto actor = std::make_unique<ActorType>(std::forward<decltype(arguments)>(arguments)...);
    ActorType& made = *actor;
    made.system = this;
    made.self = adopt(std::move(actor));
    return made;
  }

 protected:
  virtual Address adopt(std::unique_ptr<Actor> actor) = 0;
};

/// Adds up the results of a known number of actors, for the thread that waits for them.
class Finish {
 public:
  void expect(int reports) { left_ = reports; }

  void report(std::int64_t result) {
    sum_ += result;
    if (--left_ == 0) left_.notify_one();
  }

  /// Throws unless the results add up to `checksum`.
  void await(std::int64_t checksum);

 private:
  std::atomic<std::int64_t> sum_{0};
  std::atomic<int> left_{1};
};

/// A quick, well-mixed function of a number, in place of a random generator that would need state.
constexpr std::uint32_t scramble(std::uint64_t number) {
  number = (number + 1) * 0x9e3779b97f4a7c15U;
  return static_cast<std::uint32_t>((number ^ number >> 32) * 0xd6e8feb86659fd93U >> 32);
}

/// One of `count`, by a scrambled number.
constexpr std::size_t pick(std::uint32_t scrambled, std::size_t count) { return scrambled * count >> 32; }

using SystemFactory = std::function<std::unique_ptr<ActorSystem>()>;
std::map<std::string, SystemFactory>& actorSystems();

/// Enters `SystemType` under `name`.
template <class SystemType>
struct SystemEntry {
  explicit SystemEntry(const std::string& name) {
    actorSystems()[name] = [] { return std::make_unique<SystemType>(); };
  }
};

/// Makes its actors, starts them, awaits `finish`, and returns how long the timed part took.
using Workload = std::function<Nanos(ActorSystem&, Finish& finish)>;

/// Makes `sandstorm-bench savina NAME CONTESTANT` run a workload.
struct WorkloadEntry {
  WorkloadEntry(const std::string& name, Workload workload);
};

}  // namespace bench
