#pragma once

#include <sandstorm/core/SandstormConfig.h>
#include <sandstorm/core/Trace.h>
#include <sandstorm/testing/HttpExchange.h>
#include <sandstorm/testing/HttpPeer.h>
#include <sandstorm/testing/StandIn.h>

#include <chrono>
#include <optional>

namespace seda::sandstorm::testing {

/// A real runtime with no threads and a fake clock. Stages run only inside this object's calls, on the
/// calling thread, and time passes only in advance(). So a test needs no sleep and no lock, and always runs
/// the same way.
///
/// Add the stages first: they start together, at the first call that needs them. That call throws as
/// Sandstorm's constructor does. What a handler throws comes out of the call that ran it, and the stages can
/// go on afterwards.
///
/// The fake clock drives ssTimer, TimeStampedEvent, deadlines, traces, rate limits, the controllers and the
/// timeouts of queues. A handler that blocks on a queue lets other stages run and time pass meanwhile.
/// Sockets keep their own thread and real time: wait for their events with runUntil(). A thread can have one
/// harness at a time, and no Sandstorm beside it.
class Harness {
 public:
  Harness();

  /// With the stages of a config. Its admin server stays off.
  explicit Harness(const core::SandstormConfig& config);
  explicit Harness(const std::string& file, const std::vector<std::string>& overrides = {});

  Harness(const Harness&) = delete;
  Harness& operator=(const Harness&) = delete;

  /// Stops the stages, if stop() has not.
  ~Harness();

  /// Adds a stage. `initargs` are "key=value" strings, as for ManagerIF::createStage.
  void add(const std::string& name, api::HandlerPtr handler, const std::vector<std::string>& initargs = {});

  /// Adds a stage with a new T, and returns that.
  template <class T>
  std::shared_ptr<T> add(const std::string& name, const std::vector<std::string>& initargs = {}) {
    auto handler = std::make_shared<T>();
    add(name, handler, initargs);
    return handler;
  }

  /// Adds a stage that keeps what it gets. Before the start it may take the place of a configured stage,
  /// whose class is then not loaded. The same name gives the same one, which lasts as long as the harness.
  StandIn& standIn(const std::string& name);

  /// Runs each `init`, if that has not been done.
  void start();

  /// Enqueues the event, and throws as SinkIF::enqueue does. It runs no handler.
  void send(const std::string& stage, api::EventPtr event);

  /// Gives the stage what an httpServer would for a client with one request: the httpConnection, the
  /// httpRequest, and after the reply a SinkClosedEvent. `target` is a path, with any query. The result lasts
  /// as long as the harness.
  HttpExchange& sendRequest(const std::string& stage, const std::string& method, const std::string& target,
                            std::string body = "", const lib::http::httpHeaders& headers = {});

  /// The same, for a request that the test will take and put into an event of its own.
  HttpExchange& makeRequest(const std::string& method, const std::string& target, std::string body = "",
                            const lib::http::httpHeaders& headers = {});

  /// Keeps the stages' httpClients off the network. Call it before any is made.
  HttpPeer& httpPeer();

  /// Handles one event, or one batch if the handler overrides `handleEvents`, or fires a timer that is due.
  /// Stages take turns in the order in which they became ready. Returns false if there was nothing to do.
  bool step();

  /// Steps until there is nothing to do. Throws TestFailure after `mostSteps`.
  void runUntilIdle(int mostSteps = 1'000'000);

  /// Runs until idle, and moves the clock on by `span`. It halts at each timer on the way, and runs until
  /// idle there.
  void advance(std::chrono::nanoseconds span);

  /// Steps until `done`, waiting in real time for events from other threads. Throws TestFailure after
  /// `patience`.
  void runUntil(const std::function<bool()>& done,
                std::chrono::nanoseconds patience = std::chrono::seconds(30));

  /// What a stage has given to ManagerIF::shutdown, if one has called that. The stages go on until stop().
  [[nodiscard]] std::optional<int> shutdownStatus() const;

  /// The orderly stop. Returns the exit status.
  int stop();

  [[nodiscard]] api::ManagerIF& manager();
  [[nodiscard]] api::EventCounts counts(const std::string& stage);

  /// The sampled requests that have finished, in that order. Set `global.trace.sampleRate` to have any.
  [[nodiscard]] std::vector<core::Trace> traces() const;

  /// All that has been logged, in lines of "LEVEL stage: text".
  [[nodiscard]] std::string log() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace seda::sandstorm::testing
