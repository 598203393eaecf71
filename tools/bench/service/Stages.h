// Stages made of functions.
#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include <semaphore>

#include "Measurement.h"

namespace bench {

using namespace seda::sandstorm;
using namespace std::chrono_literals;

template <class Body>
api::SinkPtr plainStage(const core::Sandstorm& sandstorm, Body body, const Arguments& settings = {}) {
  struct Handler final : api::EventHandlerIF {
    explicit Handler(Body given) : body(std::move(given)) {}
    void handleEvent(api::EventPtr event) override { body(std::move(event)); }
    Body body;
  };
  return sandstorm.getManager()
      .createStage("plain", std::make_shared<Handler>(std::move(body)), settings)
      ->getSink();
}

template <class Body>
api::SinkPtr coroutineStage(const core::Sandstorm& sandstorm, Body body, const Arguments& settings = {}) {
  struct Handler final : core::CoroutineHandler {
    explicit Handler(Body given) : body(std::move(given)) {}
    core::Task<> handle(api::EventPtr event) override { return body(std::move(event)); }
    Body body;
  };
  return sandstorm.getManager()
      .createStage("coroutine", std::make_shared<Handler>(std::move(body)), settings)
      ->getSink();
}

/// Lets a thread wait until others have counted down to zero, any number of times.
class Countdown {
 public:
  void run(std::int64_t count, const std::function<void()>& begin) {
    left_ = count;
    begin();
    done_.acquire();
  }
  void tick() {
    if (--left_ == 0) done_.release();
  }

 private:
  std::atomic<std::int64_t> left_{0};
  std::binary_semaphore done_{0};
};

}  // namespace bench
