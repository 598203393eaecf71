#include "workers/Worker.h"

#include <fcntl.h>
#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/spi/Launch.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/Process.h>
#include <sandstorm/lib/admin/Json.h>
#include <sandstorm/lib/io/PortBroker.h>
#include <sys/prctl.h>

#include <csignal>
#include <filesystem>
#include <mutex>
#include <thread>

#include "CrashReport.h"
#include "Run.h"
#include "Signals.h"
#include "control/Amendments.h"
#include "control/ChangeSteps.h"
#include "workers/KeptConfig.h"
#include "workers/Link.h"

namespace seda::sandstorm::runner {
namespace {

constexpr std::size_t kLongestCause = 8192;

Link adoptLink(int descriptor) {
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  return Link(Descriptor(descriptor));
}

/// This process's way to its supervisor. There is one, and it lasts as long as any socket can.
class Agent final : public lib::io::PortBroker {
 public:
  explicit Agent(const Supervision& given)
      : slot_(given.slot),
        requests_(adoptLink(given.requests)),
        commands_(adoptLink(given.commands)),
        changes_(adoptLink(given.changes)),
        holding_(given.held) {}

  Grant acquire(int type, const std::string& host, int port) override {
    const std::lock_guard lock(requestMutex_);
    requests_.send({{"kind", "bind"}, {"type", type}, {"host", host}, {"port", port}});
    std::optional<Link::Message> reply = requests_.receive();
    const int ticket = reply ? reply->body.value("ticket", -1) : -1;
    if (ticket < 0)
      throw lib::io::bindError(reply ? reply->body.value("error", EIO) : EPIPE, type, host, port);
    if (reply->attachment) return {std::move(reply->attachment), ticket};
    release(ticket);
    throw lib::io::bindError(EMFILE, type, host, port);
  }

  void release(int ticket) noexcept override { tell({{"kind", "release"}, {"ticket", ticket}}); }
  [[nodiscard]] bool isHolding() const override { return holding_; }

  [[nodiscard]] lib::io::TicketKeys ticketKeys() const override { return ticketKeys_; }

  /// Before the stages start.
  void setTicketKeys(const lib::io::TicketKeys& keys) { ticketKeys_ = keys; }

  void tell(const nlohmann::json& news, int attachment = -1) const { requests_.send(news, attachment); }

  [[nodiscard]] const Link& changes() const { return changes_; }

  /// A source that is replaced gives a last report, so that nothing which it has counted is lost.
  void setSource(core::Admin::Source source) {
    const std::lock_guard lock(sourceMutex_);
    if (source_) sendReport();
    source_ = std::move(source);
  }

  /// Until hangUp().
  void obey() {
    while (const auto command = commands_.receive()) {
      const std::string kind = command->body.value("kind", "");
      if (kind == "ping") tell({{"kind", "alive"}});
      if (kind == "go") holding_ = false;
      if (kind == "stop") Signals::requestStop();
      if (kind == "hand over") Signals::requestHandover();
      if (kind != "report") continue;
      const std::lock_guard lock(sourceMutex_);
      sendReport();
    }
    // The supervisor has died. The kernel would have seen to this, unless a plugin has changed the user.
    if (!hungUp_) kill(getpid(), SIGKILL);
  }

  void hangUp() {
    hungUp_ = true;
    commands_.interrupt();
  }

 private:
  /// These need sourceMutex_.
  void sendReport() { commands_.send({{"kind", "report"}}, writeReport().get()); }

  Descriptor writeReport() {
    if (!source_) return Descriptor();
    core::Report report = source_();
    report.worker = slot_;
    return fileOf(lib::admin::encodeReport(std::move(report)));
  }

  const int slot_;
  const Link requests_;
  const Link commands_;
  const Link changes_;
  lib::io::TicketKeys ticketKeys_{};
  std::mutex requestMutex_;
  std::atomic<bool> holding_;
  std::atomic<bool> hungUp_{false};
  std::mutex sourceMutex_;
  core::Admin::Source source_;
};

Agent* agent = nullptr;

/// Stands in for the admin server, which is the supervisor's.
class Reporter final : public core::Admin {
 public:
  explicit Reporter(Source source) { agent->setSource(std::move(source)); }
  ~Reporter() override { agent->setSource(nullptr); }
};

/// A worker that a reload has replaced may write until its successor has long begun.
void separateProfiles(core::SandstormConfig& config, const Supervision& given) {
  const std::string mark = "-worker" + std::to_string(given.slot) +
                           (given.reloads > 0 ? "-reload" + std::to_string(given.reloads) : "") +
                           (given.overlaps ? "-pid" + std::to_string(getpid()) : "");
  for (const char* key : {"global.profile.filename", "global.profile.graphfilename"}) {
    std::filesystem::path file = config.getString(key, "");
    if (file.parent_path() == "/dev") continue;
    config.putString(key, file.replace_filename(file.stem().string() + mark + file.extension().string()));
  }
}

/// Takes the steps of changes on a thread of its own, since they may wait while pings must be answered.
class ChangeFollower {
 public:
  explicit ChangeFollower(core::Host& host)
      : thread_([&host] {
          const core::ThreadScope thread("sandstorm-ctl");
          ChangeSteps steps(host);
          while (const auto step = agent->changes().receiveAny())
            agent->changes().sendAny({{"to", step->value("number", 0)}, {"answer", steps.take(*step)}});
        }) {
    // `sandstorm ctl` needs reports even if there is no admin server.
    if (!core::Admin::isWanted(host.getConfig())) reporter_.emplace([&host] { return host.report(); });
  }
  ChangeFollower(const ChangeFollower&) = delete;
  ChangeFollower& operator=(const ChangeFollower&) = delete;
  ~ChangeFollower() { agent->changes().interrupt(); }

 private:
  std::optional<Reporter> reporter_;
  std::jthread thread_;
};

std::shared_ptr<void> tellOfStart(core::Host& host) {
  auto follower = std::make_shared<ChangeFollower>(host);
  agent->tell({{"kind", "ready"}}, pack(host.changes().builds()).get());
  host.whenStopping([](int status) {
    agent->tell({{"kind", "stopping"},
                 {"finished", status == 0 && !Signals::stopWanted() && !Signals::handoverWanted()}});
  });
  return follower;
}

int runAs(const Supervision& given, const CommandLine& command) {
  try {
    KeptConfig kept = KeptConfig::fromSupervisor(command, Descriptor(given.config));
    agent->setTicketKeys(kept.ticketKeys);
    core::SandstormConfig& config = kept.settings;
    separateProfiles(config, given);
    const auto startReporter = [](const core::SandstormConfig&, const core::Logger&,
                                  core::Admin::Source source) {
      return std::make_unique<Reporter>(std::move(source));
    };
    const auto [builds, settings] = unpack(Descriptor(given.amendments)).get<Amendments>();
    return runStages(config, {.startAdmin = startReporter, .builds = builds, .settings = settings},
                     tellOfStart, [] {});
  } catch (const std::exception& error) {
    agent->tell({{"kind", "failed"}, {"cause", api::secrets::hide(error.what()).substr(0, kLongestCause)}});
    return statusFor(error);
  }
}

}  // namespace

int runWorker(const CommandLine& command) {
  const auto given = nlohmann::json::parse(command.supervision).get<Supervision>();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != given.supervisor) return kFailure;  // it died before that took effect

  const std::string name = "worker " + std::to_string(given.slot);
  Signals::install(Signals::Role::Worker);
  reportCrashes(name);
  core::Logger::setProcessTag("[" + name + "] ");
  lib::io::PortBroker::current = agent = new Agent(given);

  std::thread listener([] { agent->obey(); });
  const int status = runAs(given, command);
  agent->hangUp();
  listener.join();
  return status;
}

}  // namespace seda::sandstorm::runner
