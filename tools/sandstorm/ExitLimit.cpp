#include "ExitLimit.h"

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <mutex>
#include <string_view>
#include <thread>

#include "Run.h"

namespace seda::sandstorm::runner {
namespace {

constexpr core::Millis kTimeForLastWords{200};

struct LimitState {
  sem_t counting{};
  std::atomic<core::Millis> allowed{ExitLimit::kMargin};
  std::mutex mutex;
  std::function<void()> lastWords;
};

/// Never destroyed, because a static object's destructor may be what is stuck.
LimitState* limitState = nullptr;

void sayLastWords() {
  if (ftrylockfile(stdout) == 0) std::fflush(stdout);
  constexpr std::string_view kText =
      "sandstorm: the stop has outlasted global.shutdownTimeout, so the process ends now\n";
  if (write(STDERR_FILENO, kText.data(), kText.size()) < 0) return;
  const std::lock_guard lock(limitState->mutex);
  if (limitState->lastWords) limitState->lastWords();
}

[[noreturn]] void enforceLimit() {
  while (sem_wait(&limitState->counting) != 0) {
  }
  std::this_thread::sleep_for(limitState->allowed.load());
  try {
    std::thread(sayLastWords).detach();  // the log's pipe may be what is stuck
    std::this_thread::sleep_for(kTimeForLastWords);
  } catch (const std::system_error&) {
    // It ends without them.
  }
  std::_Exit(kFailure);
}

}  // namespace

void ExitLimit::install() {
  limitState = new LimitState;
  sem_init(&limitState->counting, 0, 0);
  // The thread inherits the mask, and so leaves signals to the others.
  sigset_t all;
  sigset_t usual;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &usual);
  std::thread(enforceLimit).detach();
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
}

void ExitLimit::allow(core::Millis span) { limitState->allowed = std::max(limitState->allowed.load(), span); }

void ExitLimit::setLastWords(std::function<void()> action) {
  const std::lock_guard lock(limitState->mutex);
  limitState->lastWords = std::move(action);
}

void ExitLimit::startCounting() { sem_post(&limitState->counting); }

}  // namespace seda::sandstorm::runner
