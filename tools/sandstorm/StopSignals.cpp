#include "StopSignals.h"

#include <semaphore.h>

#include <atomic>
#include <csignal>
#include <iostream>

namespace seda::sandstorm::runner {
namespace {

sem_t wakeup;
std::atomic<bool> signalled{false};

void handle(int signal, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
}

void onStopSignal(int signal) {
  const int savedErrno = errno;
  if (signalled.exchange(true)) {
    handle(signal, SIG_DFL);
    raise(signal);
  }
  sem_post(&wakeup);
  errno = savedErrno;
}

}  // namespace

void StopSignals::install() {
  sem_init(&wakeup, 0, 0);
  handle(SIGINT, onStopSignal);
  handle(SIGTERM, onStopSignal);
  // A write to a closed pipe should fail, not kill. Unlike SIG_IGN, a handler does not pass to children.
  handle(SIGPIPE, [](int) {});
}

StopSignals::StopSignals(api::ManagerIF& manager)
    : thread_([&manager] {
        while (sem_wait(&wakeup) != 0) {
        }
        if (!signalled) return;
        manager.shutdown(0);
        std::cerr << "Sandstorm: Stopping. A second signal ends the process at once.\n";
      }) {}

StopSignals::~StopSignals() {
  sem_post(&wakeup);
  thread_.join();
}

}  // namespace seda::sandstorm::runner
