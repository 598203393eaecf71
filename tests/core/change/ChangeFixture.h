#pragma once

#include <sandstorm/core/spi/Host.h>

#include <any>

#include "fixtures/Puppet.h"
#include "support/Swapping.h"
#include "support/Testing.h"

namespace test {

/// A runtime with one stage, "Puppet", whose handlers are the test's.
class ChangingRuntime : public UnderEachManager {
 protected:
  /// `make` is given the number of the handler, from 1.
  void start(std::function<HandlerPtr(int)> make, Strings settings = {}, const std::string& kind = "Puppet") {
    maker = [this, make = std::move(make)] { return make(++made); };
    settings.emplace_back("global.aSocket.bindAddress=127.0.0.1");
    SandstormConfig all = config(settings);
    all.addStage("Puppet", "fixture." + kind,
                 {"maker=" + std::to_string(reinterpret_cast<std::uintptr_t>(&maker))});
    all.addPluginPath(buildPath("tests/fixtures/puppet"));
    stage = runtime.emplace(all).getManager().getStage("Puppet");
    sink = stage->getSink();
  }

  ManagerIF& manager() { return runtime->getManager(); }
  Changes& changes() { return findHost(&manager())->changes(); }

  std::unique_ptr<Change> attemptSwap() { return test::attemptSwap(manager(), "Puppet"); }
  void swap() { swapStage(manager(), "Puppet"); }
  std::string refusalOfSwap() {
    return messageOf<std::exception>([this] { swap(); });
  }

  void set(const Strings& assignments) {
    Settings settings;
    for (const std::string& each : assignments) settings.insert(readSetting(each));
    const std::unique_ptr<Change> change = changes().prepareSettings(settings);
    change->attempt();
    change->commit();
  }

  /// What the handlers have done, such as "init 2".
  void note(const std::string& call, int handler) {
    calls.enqueue(makeEvent<BufferElement>(call + " " + std::to_string(handler)));
  }

  Strings nextCalls(std::size_t count) {
    Strings texts;
    for (const EventPtr& event : receive(calls, count))
      texts.emplace_back(event_cast<BufferElement>(event)->asText());
    return texts;
  }

  FiniteQueue calls;
  Gate gate;
  fixture::HandlerMaker maker;
  int made = 0;
  std::optional<Sandstorm> runtime;
  StagePtr stage;
  SinkPtr sink;
};

/// A handler made of functions, for a swap. Any may be left out.
struct Role final : EventHandlerIF {
  struct Lines {
    std::function<void(Role&)> init{};
    std::function<void(Role&, EventPtr)> event{};
    std::function<std::string(Role&)> save{};
    std::function<void(Role&, std::string_view)> restore{};
    std::function<void(Role&)> finish{};
    std::function<void(Role&)> destroy{};
  };

  explicit Role(Lines given) : lines(std::move(given)) {}

  void init(ConfigDataIF& config) override {
    manager = &config.getManager();
    self = config.getStage()->getSink();
    if (lines.init) lines.init(*this);
  }
  void handleEvent(EventPtr event) override {
    if (lines.event) lines.event(*this, std::move(event));
  }
  std::string saveState() override { return lines.save ? lines.save(*this) : ""; }
  void restoreState(std::string_view state) override {
    if (lines.restore) lines.restore(*this, state);
  }
  void finishWork() override {
    if (lines.finish) lines.finish(*this);
  }
  void destroy() override {
    if (lines.destroy) lines.destroy(*this);
  }

  const Lines lines;
  ManagerIF* manager = nullptr;
  SinkPtr self;
  ssTimer timer;
  int count = 0;
  std::any kept;
};

inline HandlerPtr role(Role::Lines lines) { return std::make_shared<Role>(std::move(lines)); }

}  // namespace test
