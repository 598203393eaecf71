#include "Signals.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <system_error>

#include "ExitLimit.h"

namespace seda::sandstorm::runner {
namespace {

int wakeup = -1;
std::atomic<bool> signalled{false};
std::atomic<bool> requested{false};
std::atomic<bool> replaced{false};
std::atomic<bool> reload{false};

void handle(int signal, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

bool isIgnored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

void onStopSignal(int signal) {
  if (signalled.exchange(true)) {
    handle(signal, SIG_DFL);
    raise(signal);
  }
  ExitLimit::startCounting();
  Signals::wake();
}

void onReloadSignal(int /*signal*/) {
  reload = true;
  Signals::wake();
}

}  // namespace

void Signals::install(Role role) {
  wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (wakeup < 0) throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  ExitLimit::install();
  // ThreadSanitizer loses a signal that comes during a thread's first blocking call, so that call is made
  // now.
  poll(nullptr, 0, 0);
  handle(SIGINT, onStopSignal);
  handle(SIGTERM, onStopSignal);
  // A write to a closed pipe should fail, not kill. Unlike SIG_IGN, a handler does not pass to children.
  handle(SIGPIPE, [](int) {});

  if (role == Role::Supervisor) {
    handle(SIGHUP, onReloadSignal);
    handle(SIGCHLD, [](int) { wake(); });
  } else if (role == Role::Worker) {
    handle(SIGHUP, [](int) {});
  } else if (!isIgnored(SIGHUP)) {  // as it is under nohup
    handle(SIGHUP, [](int) { requestStop(); });
  }
}

void Signals::requestStop() {
  requested = true;
  ExitLimit::startCounting();
  wake();
}

void Signals::requestHandover() {
  replaced = true;
  wake();
}

bool Signals::stopWanted() { return signalled || requested; }
bool Signals::handoverWanted() { return replaced; }
bool Signals::takeReload() { return reload.exchange(false); }
int Signals::descriptor() { return wakeup; }

void Signals::wake() {
  const int savedErrno = errno;
  eventfd_write(wakeup, 1);
  errno = savedErrno;
}

void Signals::clear() {
  eventfd_t count = 0;
  eventfd_read(wakeup, &count);
}

}  // namespace seda::sandstorm::runner
