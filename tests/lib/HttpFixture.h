#pragma once

#include <sandstorm/lib/http/http.h>

#include "support/Network.h"
#include "support/Testing.h"

namespace test {

using namespace seda::sandstorm::lib::http;

/// A server whose events the test takes by hand.
class HttpFixture : public ::testing::Test {
 protected:
  void start(Strings settings = {}) {
    settings.push_back(kLoopbackOnly);
    sandstorm.emplace(log.config(settings));
    events = std::make_shared<FiniteQueue>();
    port = httpServer::create(sandstorm->getManager(), events, 0)->getServerSocket()->getLocalPort();
  }

  /// Passes over other events.
  template <class Event = httpRequest>
  std::shared_ptr<Event> take() {
    while (true) {
      if (auto event = std::dynamic_pointer_cast<Event>(receive(*events, 1).front())) return event;
    }
  }

  static ResponsePtr ok(std::string_view text) { return makeEvent<httpOKResponse>("text/plain", text); }

  static void answer(const std::shared_ptr<httpRequest>& request, ResponsePtr response, bool close = false,
                     bool sendHeader = true) {
    request->getConnection()->enqueue(
        makeEvent<httpResponder>(std::move(response), request, close, sendHeader));
  }

  /// A request that is still held would keep the stop waiting.
  void TearDown() override {
    if (!events) return;
    events->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(events, 0));
    events->dequeue_all();
  }

  CapturedLog log;
  std::shared_ptr<FiniteQueue> events;
  std::optional<Sandstorm> sandstorm;
  int port = 0;
};

}  // namespace test
