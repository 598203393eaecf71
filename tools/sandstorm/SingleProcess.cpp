#include "SingleProcess.h"

#include <sandstorm/lib/admin/AdminServer.h>

#include "Run.h"
#include "Signals.h"
#include "Systemd.h"
#include "control/ChangeSteps.h"
#include "control/Control.h"

namespace seda::sandstorm::runner {
namespace {

class ThisProcess final : public Participant {
 public:
  explicit ThisProcess(core::Host& host) : steps_(host) {}

  [[nodiscard]] std::string name() const override { return ""; }
  void tell(nlohmann::json step) override { answer_ = steps_.take(step); }
  std::optional<nlohmann::json> awaitAnswer(core::TimePoint /*deadline*/) override { return answer_; }
  void replace() override {}

 private:
  ChangeSteps steps_;
  nlohmann::json answer_;
};

class SingleProcess final : public Deployment {
 public:
  /// Call it before any other method but withHistory().
  void setHost(core::Host& host) {
    host_ = &host;
    amendments().set({.builds = host.changes().builds(), .settings = {}});
  }

  Participants enlist() override {
    Participants only;
    only.push_back(std::make_unique<ThisProcess>(*host_));
    return only;
  }

  void reload() override {
    throw std::runtime_error("a reload needs a supervisor; start the service with --workers 1, or more");
  }

  lib::admin::Overview look() override { return withHistory(host_->report()); }

  lib::admin::Overview withHistory(core::Report report) {
    lib::admin::Overview overview = lib::admin::overviewOf(std::move(report));
    overview.history = history().entries();
    return overview;
  }

  [[nodiscard]] core::Millis timeout(const char* key) const override {
    return core::Millis(host_->getConfig().getInt(key));
  }

 private:
  core::Host* host_ = nullptr;
};

}  // namespace

int runSingleProcess(const CommandLine& command) {
  const core::SandstormConfig config = command.loadConfig();
  Signals::install(Signals::Role::Single);
  std::unique_ptr<ControlSocket> socket = ControlSocket::open(config);
  // A runtime whose start has failed may outlast this call.
  const auto process = std::make_shared<SingleProcess>();
  const auto startAdmin = [process](const core::SandstormConfig& given, const core::Logger& log,
                                    const core::Admin::Source& source) {
    return std::make_unique<lib::admin::AdminServer>(
        given, log, [process, source] { return process->withHistory(source()); });
  };
  const auto onReady = [&](core::Host& host) {
    process->setHost(host);
    auto control = std::make_shared<Control>(*process, host.log(), std::move(socket), command.watch);
    sayReady();
    host.whenStopping([](int /*status*/) { systemd::tellStopping(); });
    return control;
  };
  return runStages(config, {.startAdmin = startAdmin}, onReady, sayStopping);
}

}  // namespace seda::sandstorm::runner
