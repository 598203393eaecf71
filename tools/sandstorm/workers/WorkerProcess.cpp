#include "workers/WorkerProcess.h"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <fstream>

#include "ExitLimit.h"

namespace seda::sandstorm::runner {
namespace {

constexpr std::string_view kSlotVariable = "SANDSTORM_WORKER=";

constexpr int kPingsPerTimeout = 10;

/// That can take long, and a kill would cut the dump short.
bool isDumpingCore(pid_t process) {
  std::string status;
  std::getline(std::ifstream("/proc/" + std::to_string(process) + "/status"), status, '\0');
  return status.contains("CoreDumping:\t1");
}

core::Builds readBuilds(const Descriptor& file) try {
  return unpack(file).get<core::Builds>();
} catch (const nlohmann::json::exception&) {
  return {};
}

std::vector<char*> pointersTo(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// It execs, because a fork would lack the threads that log4cplus has started, and keep the old plugins'
/// code.
pid_t spawn(const std::string& program, std::vector<std::string> words, const Supervision& given) {
  words.insert(words.begin() + 1, "--supervised=" + nlohmann::json(given).dump());
  std::vector<std::string> environment{std::string(kSlotVariable) + std::to_string(given.slot)};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    // systemd is to hear from the supervisor alone.
    if (!variable.starts_with(kSlotVariable) && !variable.starts_with("NOTIFY_SOCKET="))
      environment.emplace_back(*entry);
  }

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  // Onto itself, a descriptor only loses its close-on-exec flag.
  for (const int kept : {given.requests, given.commands, given.changes, given.config, given.amendments})
    posix_spawn_file_actions_adddup2(&actions, kept, kept);
  pid_t id = 0;
  const int error = posix_spawn(&id, program.c_str(), &actions, nullptr, pointersTo(words).data(),
                                pointersTo(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + program);
  return id;
}

}  // namespace

WorkerProcess::WorkerProcess(const std::string& program, std::vector<std::string> words, Supervision given,
                             const api::ConfigReaderIF& config, PortTable& ports)
    : ports_(ports),
      slot_(given.slot),
      reloads_(given.reloads),
      shutdownTimeout_(config.getInt("global.shutdownTimeout")),
      reloadTimeout_(config.getInt("global.workers.reloadTimeout")),
      silenceTimeout_(config.getInt("global.workers.silenceTimeout")) {
  ExitLimit::allow(shutdownTimeout_ + ExitLimit::kSupervisorMargin);
  auto [requests, itsRequests] = Link::makePair();
  auto [commands, itsCommands] = Link::makePair();
  auto [changes, itsChanges] = Link::makePair();
  requests_ = std::move(requests);
  changes_ = std::make_shared<Link>(std::move(changes));
  commands_ = std::make_shared<Link>(std::move(commands));
  given.supervisor = getpid();
  given.requests = itsRequests.descriptor();
  given.commands = itsCommands.descriptor();
  given.changes = itsChanges.descriptor();
  id_ = spawn(program, std::move(words), given);
}

WorkerProcess::~WorkerProcess() {
  ports_.leave(id_);
  if (hasEnded()) return;
  ::kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

void WorkerProcess::attend() {
  if (hasEnded()) return;
  // In this order, so that its last words are not missed.
  if (int status = 0; waitpid(id_, &status, WNOHANG) == id_) waitStatus_ = status;
  while (descriptor() >= 0 && requests_.isReadable()) {
    if (const auto request = requests_.receive()) {
      answer(Request::read(request->body), request->attachment);
    } else {
      requests_ = Link();
    }
  }
  if (hasEnded()) requests_ = Link();
}

void WorkerProcess::answer(const Request& request, const Descriptor& attachment) {
  switch (request.kind) {
    case Request::Kind::Alive:
      unansweredPings_ = 0;
      break;
    case Request::Kind::Bind:
      bind(request);
      break;
    case Request::Kind::Release:
      ports_.release(request.ticket, id_);
      break;
    case Request::Kind::Ready:
      readyAt_ = core::RealClock::now();
      builds_ = readBuilds(attachment);
      if (silenceTimeout_ > core::Millis()) pingAt_ = readyAt_;
      break;
    case Request::Kind::Stopping:
      stopping_ = true;
      finishing_ = request.finished;
      break;
    case Request::Kind::Failed:
      cause_ = request.cause;
      explained_ = true;
      break;
    case Request::Kind::Garbled:
      break;
  }
}

void WorkerProcess::bind(const Request& request) {
  PortTable::Request wanted{request.type, request.host, request.port, 0};
  if (wanted.host == "localhost") wanted.host = "127.0.0.1";
  if (wanted.port == 0) {
    // While they start, all workers open the same servers in the same order. Later ones are each worker's
    // own.
    static int unshared = 0;
    wanted.ordinal = readyAt_ == core::kNever ? ++anyPortRequests_ : --unshared;
  }
  try {
    const PortTable::Grant grant = ports_.acquire(wanted, slot_, id_);
    requests_.send({{"ticket", grant.ticket}}, grant.socket);
  } catch (const std::system_error& error) {
    requests_.send({{"error", error.code().value()}});
  }
}

void WorkerProcess::ping() {
  pingAt_ = core::RealClock::now() + core::Nanos(silenceTimeout_) / kPingsPerTimeout;
  if (unansweredPings_ < kPingsPerTimeout) {
    ++unansweredPings_;
    if (!commands_->send({{"kind", "ping"}})) pingAt_ = core::kNever;  // it is exiting
  } else if (!isDumpingCore(id_)) {
    kill("it was killed, as it had not answered for " + std::to_string(silenceTimeout_.count()) +
         " ms (global.workers.silenceTimeout)");
  }
}

void WorkerProcess::stop() {
  if (!std::exchange(stopped_, true)) dismiss("stop", shutdownTimeout_);
}

void WorkerProcess::handOver() { dismiss("hand over", std::max(shutdownTimeout_, reloadTimeout_)); }

void WorkerProcess::dismiss(const char* command, core::Millis allowed) {
  overdueAt_ = std::min(overdueAt_, core::RealClock::now() + allowed + ExitLimit::kKillMargin);
  commands_->send({{"kind", command}});
  ports_.leave(id_);
}

void WorkerProcess::kill(const std::string& cause) {
  if (hasEnded()) return;
  cause_ = cause;
  ::kill(id_, SIGKILL);
}

int WorkerProcess::exitStatus() const {
  return WIFSIGNALED(*waitStatus_) ? 128 + WTERMSIG(*waitStatus_) : WEXITSTATUS(*waitStatus_);
}

std::string WorkerProcess::causeOfEnd() const {
  if (!cause_.empty()) return cause_;
  if (!WIFSIGNALED(*waitStatus_)) return "it exited with status " + std::to_string(exitStatus());
  return "it died of signal " + std::to_string(WTERMSIG(*waitStatus_)) + " (" +
         strsignal(WTERMSIG(*waitStatus_)) + ")";
}

}  // namespace seda::sandstorm::runner
