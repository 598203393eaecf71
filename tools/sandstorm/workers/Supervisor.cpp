#include "workers/Supervisor.h"

#include <poll.h>
#include <sandstorm/api/internal/Secrets.h>

#include <climits>
#include <filesystem>
#include <iostream>

#include "Run.h"
#include "Signals.h"
#include "Systemd.h"

namespace seda::sandstorm::runner {
namespace {

using core::kNever;
using core::Millis;
using core::RealClock;
using lib::admin::History;

/// A stage may learn only from its first events that it cannot work, as that its port is taken.
constexpr Millis kProbation{200};

/// For the same reason a worker has this long to claim its predecessor's ports. Nor does a client wait longer
/// for an empty slot, whose share then goes to the others.
constexpr Millis kPortGrace{1000};

std::string nameOf(const WorkerProcess& worker) {
  return "worker " + std::to_string(worker.slot()) + " (pid " + std::to_string(worker.id()) + ")";
}

bool isReady(const WorkerProcess& worker) { return worker.readyAt() != kNever; }

}  // namespace

Supervisor::Supervisor(const CommandLine& command)
    : command_(command),
      program_(std::filesystem::read_symlink("/proc/self/exe")),
      config_(KeptConfig::fromDisk(command)),
      log_(config_.settings, "supervisor"),
      slots_(command.workers),
      trial_(Trial{{config_.settings, config_.ticketKeys, std::move(config_.file)}, 0}),
      socket_(ControlSocket::open(config_.settings)) {
  Signals::install(Signals::Role::Supervisor);
  serveAdmin(config_.settings);
}

void Supervisor::serveAdmin(const core::SandstormConfig& config) {
  admin_.reset();
  if (core::Admin::isWanted(config))
    admin_ = std::make_unique<lib::admin::AdminServer>(config, log_, [this] { return look(); });
}

Supervisor::WorkerPtr Supervisor::start(int slot, int reloads, const KeptConfig& config,
                                        const Amendments& amendments, bool held) {
  const bool overlaps = std::ranges::any_of(
      retired_, [&](const WorkerPtr& each) { return each->slot() == slot && each->reloads() == reloads; });
  const Descriptor file = pack(amendments);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  const Supervision given{.slot = slot,
                          .reloads = reloads,
                          .held = held,
                          .overlaps = overlaps,
                          .config = config.file.get(),
                          .amendments = file.get()};
  return std::make_unique<WorkerProcess>(program_, command_.words, given, config.settings, ports_);
}

std::vector<WorkerProcess*> Supervisor::everyWorker() const {
  std::vector<WorkerProcess*> all;
  for (const Slot& slot : slots_) {
    if (slot.worker) all.push_back(slot.worker.get());
  }
  for (const WorkerPtr& worker : retired_) all.push_back(worker.get());
  for (std::size_t i = 0; trial_ && i < trial_->candidates.size(); ++i)
    all.push_back(trial_->candidates[i].get());
  return all;
}

int Supervisor::run() {
  std::unique_lock lock(mutex_);
  while (true) {
    const Millis patience((trial_ ? trial_->config : config_).settings.getInt("global.workers.startTimeout"));
    for (WorkerProcess* worker : everyWorker()) {
      worker->attend();
      if (!isReady(*worker) && isDue(worker->startedAt() + patience))
        worker->kill("it had not started after " + std::to_string(patience.count()) +
                     " ms (global.workers.startTimeout)");
      if (isDue(worker->pingAt())) worker->ping();
      wakeAt_ = std::min(wakeAt_, worker->pingAt());
      if (worker->overdueAt() != kNever && isDue(worker->overdueAt()))
        worker->kill("it was killed, as it had not stopped in time");
    }

    if (Signals::stopWanted() && !stopping_) {
      beginStop();
      sayStopping();
      wakeAt_ = RealClock::now();
    }
    if (trial_) judgeTrial();
    if (!stopping_ && !trial_ && enlistment_.expired() && (Signals::takeReload() || reloadWanted_))
      beginReload();
    for (int i = 0; i < std::ssize(slots_); ++i) tend(slots_[i], i + 1);
    buryRetired();

    const auto isOver = [](const Slot& slot) { return !slot.worker && slot.refillAt == kNever; };
    if (!trial_ && retired_.empty() && std::ranges::all_of(slots_, isOver)) break;
    publish();
    sleep(lock);
  }
  if (!stopping_) beginStop();
  passEnded_.notify_all();
  return status_;
}

void Supervisor::beginReload() {
  log_.info("reloading ", command_.file);
  systemd::tellReloading();
  reloadWanted_ = false;
  ++reloads_;
  wakeAt_ = RealClock::now();
  try {
    trial_.emplace(Trial{KeptConfig::fromDisk(command_), reloads_});
  } catch (const std::exception& error) {
    failTrial(error.what(), statusFor(error));
  }
}

void Supervisor::judgeTrial() {
  bool proven = true;
  for (const WorkerPtr& worker : trial_->candidates) {
    if (worker->hasEnded() && !worker->isFinishing()) {
      const std::string who = worker->hasExplained() ? "" : nameOf(*worker) + " could not start: ";
      return failTrial(who + worker->causeOfEnd(), worker->exitStatus());
    }
    proven &= isReady(*worker) && worker->isStopping() == worker->isFinishing() &&
              isDue(worker->readyAt() + kProbation);
  }
  if (!proven) return;
  std::vector<WorkerPtr>& candidates = trial_->candidates;
  if (candidates.size() == slots_.size()) return passTrial();

  try {
    const int wanted = candidates.empty() ? 1 : command_.workers;
    // All get the builds that the first has found, whatever has become of the files.
    const Amendments amendments{.builds = candidates.empty() ? core::Builds() : candidates.front()->builds(),
                                .settings = {}};
    while (std::ssize(candidates) < wanted)
      candidates.push_back(start(static_cast<int>(candidates.size()) + 1, trial_->reloads, trial_->config,
                                 amendments, started_));
    wakeAt_ = RealClock::now();
  } catch (const std::system_error& error) {
    failTrial(error.what(), kFailure);
  }
}

void Supervisor::passTrial() {
  Trial trial = *std::exchange(trial_, std::nullopt);
  for (const auto& [key, value] : amendments().get().settings)
    log_.info("the reload drops the setting ", key, "=", value);
  amendments().set({.builds = trial.candidates.front()->builds(), .settings = {}});
  std::string ids;
  for (WorkerPtr& worker : trial.candidates) {
    ids += " " + std::to_string(worker->id());
    worker->go();
    Slot& slot = slots_[worker->slot() - 1];
    retire(std::move(slot.worker), &WorkerProcess::handOver);
    slot = {.worker = std::move(worker), .backoff = {}};
  }
  generation_ = trial.reloads;

  const auto differs = [&](const char* key) {
    return trial.config.settings.getString(key) != config_.settings.getString(key);
  };
  const bool adminMoves = differs("global.admin.port") || differs("global.admin.bindAddress");
  config_ = std::move(trial.config);
  try {
    if (adminMoves) serveAdmin(config_.settings);
  } catch (const std::exception& error) {
    log_.error(error.what());
  }
  publish();
  if (admin_ && (adminMoves || !started_)) admin_->announce();
  log_.info(started_ ? "reloaded; the" : "the", " workers are pids", ids);
  if (std::exchange(started_, true)) return endReload("");
  control_.emplace(static_cast<Deployment&>(*this), log_, std::move(socket_), command_.watch);
  sayReady();
}

void Supervisor::endReload(const std::string& failure) {
  history().add({.kind = History::Kind::Reload,
                 .failed = !failure.empty(),
                 .text = failure.empty() ? "reloaded" : failure});
  reloadsOver_ = reloads_;
  reloadFailure_ = failure;
  systemd::tellReady(failure.empty() ? "" : "The last reload has failed, and the old workers go on.");
}

void Supervisor::failTrial(const std::string& cause, int status) {
  if (!started_) {
    std::cerr << "sandstorm: " + cause + "\n";
    status_ = status > 0 && status < 128 ? status : kFailure;
    return beginStop();
  }
  ++failedReloads_;
  const std::string news = "the reload has failed, and the old workers go on: " + api::secrets::hide(cause);
  log_.error(news);
  endReload(news);
  for (std::size_t i = 0; trial_ && i < trial_->candidates.size(); ++i)
    retire(std::move(trial_->candidates[i]));
  trial_.reset();
}

void Supervisor::tend(Slot& slot, int number) {
  if (slot.worker && (slot.worker->hasEnded() || slot.worker->isStopping())) {
    WorkerPtr worker = std::move(slot.worker);
    ports_.leave(worker->id());
    const core::Nanos lifetime = isReady(*worker) ? RealClock::now() - worker->readyAt() : core::Nanos();
    const std::string news =
        worker->hasEnded() ? " has ended: " + worker->causeOfEnd() : " is stopping unasked";
    if (!worker->isFinishing()) noteDeath(number, nameOf(*worker) + news, lifetime);
    if (worker->isFinishing() || !worker->hasEnded()) retired_.push_back(std::move(worker));
  }
  if (!slot.worker && slot.refillAt != kNever && enlistment_.expired() && isDue(slot.refillAt)) {
    try {
      slot.worker = start(number, generation_, config_, amendments().getWithCopies(), false);
      slot.refillAt = kNever;
      log_.info(nameOf(*slot.worker), " takes its place");
    } catch (const std::system_error& error) {
      noteDeath(number, error.what(), core::Nanos());
    }
    wakeAt_ = RealClock::now();
  }

  const bool settled = slot.worker ? isReady(*slot.worker) && isDue(slot.worker->readyAt() + kPortGrace)
                                   : slot.refillAt > RealClock::now() + kPortGrace;
  if (settled) ports_.sweep(number);
}

void Supervisor::noteDeath(int number, const std::string& news, core::Nanos lifetime) {
  ++deaths_;
  history().add({.kind = History::Kind::Death, .failed = true, .text = news, .worker = number});
  Slot& slot = slots_[number - 1];
  const Millis delay = slot.backoff.afterDeath(lifetime);
  slot.refillAt = RealClock::now() + delay;
  log_.error(news, delay > Millis(0)
                       ? "; as it keeps failing, the next starts in " + std::to_string(delay.count()) + " ms"
                       : "");
}

/// One that has ended already has been accounted for, or is no longer of interest.
void Supervisor::retire(WorkerPtr worker, void (WorkerProcess::*how)()) {
  if (!worker || worker->hasEnded()) return;
  (*worker.*how)();
  wakeAt_ = RealClock::now();
  retired_.push_back(std::move(worker));
}

void Supervisor::buryRetired() {
  std::erase_if(retired_, [this](const WorkerPtr& worker) {
    if (!worker->hasEnded()) return false;
    if (worker->exitStatus() == 0 || !isReady(*worker)) return true;
    log_.error(nameOf(*worker), " did not stop cleanly: ", worker->causeOfEnd());
    if ((stopping_ || worker->isFinishing()) && status_ == 0)
      status_ = worker->exitStatus() < 128 ? worker->exitStatus() : kFailure;
    return true;
  });
}

void Supervisor::beginStop() {
  stopping_ = true;
  systemd::tellStopping();
  ports_.close();
  for (std::size_t i = 0; trial_ && i < trial_->candidates.size(); ++i)
    retire(std::move(trial_->candidates[i]));
  trial_.reset();
  for (Slot& slot : slots_) {
    // With a signal to the whole group, a worker may have ended before this process has heard of it.
    if (slot.worker) retired_.push_back(std::move(slot.worker));
    slot.refillAt = kNever;
  }
  for (const WorkerPtr& worker : retired_) worker->stop();
}

lib::admin::WorkerSlot Supervisor::describe(const Slot& slot, int number) {
  using enum lib::admin::WorkerSlot::State;
  const int deaths = slot.backoff.deathsInARow();
  if (!slot.worker)
    return {number, !started_ ? Starting : slot.refillAt == kNever ? Finished : Empty, deaths};
  if (!isReady(*slot.worker)) return {number, Starting, deaths};
  return {number, Running, deaths > 0 && !isDue(slot.worker->readyAt() + Backoff::kLongLife) ? deaths : 0};
}

void Supervisor::publish() {
  std::vector<lib::admin::WorkerSlot> slots;
  slots.reserve(slots_.size());
  for (int i = 0; i < std::ssize(slots_); ++i) slots.push_back(describe(slots_[i], i + 1));
  ReportCollector::Workers links;
  for (const WorkerProcess* worker : everyWorker()) {
    // One for each slot: a worker that is being replaced has its successor's number.
    const bool inSlot = slots_[worker->slot() - 1].worker.get() == worker;
    if (inSlot || !started_ || (stopping_ && worker->reloads() == generation_))
      links.push_back({worker->commands(), worker->slot()});
  }
  const auto running =
      std::ranges::count_if(slots_, [](const Slot& slot) { return slot.worker && isReady(*slot.worker); });
  const auto figure = [](const std::string& name, const char* help, auto value) {
    return core::Figure{"sandstorm_" + name, help, static_cast<double>(value)};
  };
  reports_.publish({.phase = stopping_  ? "stopping"
                             : started_ ? "running"
                                        : "starting",
                    .workers = {},
                    .figures = {figure("workers_wanted", "Workers that there should be.", slots_.size()),
                                figure("workers_running", "Workers whose stages have started.", running),
                                figure("worker_deaths_total", "Workers that had to be replaced.", deaths_),
                                figure("reloads_total", "Reloads begun.", reloads_),
                                figure("reload_failures_total", "Reloads that left the old workers in place.",
                                       failedReloads_)},
                    .slots = std::move(slots)},
                   links);
}

bool Supervisor::isDue(core::TimePoint time) {
  if (RealClock::now() >= time) return true;
  wakeAt_ = std::min(wakeAt_, time);
  return false;
}

void Supervisor::sleep(std::unique_lock<std::mutex>& lock) {
  std::vector<pollfd> watched{{Signals::descriptor(), POLLIN, 0}};
  for (const WorkerProcess* worker : everyWorker()) watched.push_back({worker->descriptor(), POLLIN, 0});
  const core::TimePoint until = std::exchange(wakeAt_, kNever);
  const auto millis =
      std::clamp<Millis::rep>(std::chrono::ceil<Millis>(until - RealClock::now()).count(), 0, INT_MAX);
  lock.unlock();
  passEnded_.notify_all();
  poll(watched.data(), watched.size(), static_cast<int>(millis));
  Signals::clear();
  lock.lock();
}

}  // namespace seda::sandstorm::runner
