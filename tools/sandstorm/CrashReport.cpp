#include "CrashReport.h"

#include <execinfo.h>
#include <sandstorm/core/spi/Process.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>

namespace seda::sandstorm::runner {
namespace {

struct FatalSignal {
  int number;
  const char* description;
  struct sigaction previous{};
};

std::array<FatalSignal, 7> fatalSignals{{{SIGSEGV, "SIGSEGV (a bad address, or a stack overflow)"},
                                         {SIGABRT, "SIGABRT (abort)"},
                                         {SIGBUS, "SIGBUS (a bus error)"},
                                         {SIGFPE, "SIGFPE (an arithmetic error)"},
                                         {SIGILL, "SIGILL (an illegal instruction)"},
                                         {SIGTRAP, "SIGTRAP (a trap)"},
                                         {SIGSYS, "SIGSYS (a forbidden system call)"}}};

/// A report may need a lock that the crash has left held.
constexpr unsigned kSecondsAllowed = 3;

std::array<char, 32> processName{};
std::atomic<const FatalSignal*> reported{nullptr};

/// In one write, so that what other threads and workers print does not land inside a line.
template <class... Texts>
void print(const Texts*... texts) {
  const std::array parts{iovec{const_cast<char*>(texts), std::strlen(texts)}...};
  [[maybe_unused]] const ssize_t written = writev(STDERR_FILENO, parts.data(), parts.size());
}

void describe(const FatalSignal& fatal) {
  const auto [stage, library] = core::RunningCode::now();
  print("sandstorm: ", processName.data(), "fatal signal ", fatal.description,
        stage != nullptr ? " in stage " : " outside any stage", stage != nullptr ? stage : "",
        library != nullptr ? ", whose handler is in " : "", library != nullptr ? library : "",
        "\nBacktrace; `addr2line -Cfie FILE OFFSET` gives the lines:\n");
  std::array<void*, 48> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

void onFatalSignal(int signal) {
  const FatalSignal* fatal = fatalSignals.data();
  while (fatal->number != signal) ++fatal;
  if (const FatalSignal* first = nullptr; !reported.compare_exchange_strong(first, fatal)) {
    while (true) pause();  // another thread is reporting, and will end the process
  }

  struct sigaction giveUp{};
  giveUp.sa_handler = [](int) {
    print("sandstorm: ", processName.data(), "the report of fatal signal ", reported.load()->description,
          " is cut short\n");
    std::signal(reported.load()->number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    raise(reported.load()->number);
  };
  sigaction(SIGALRM, &giveUp, nullptr);
  alarm(kSecondsAllowed);
  describe(*fatal);

  // The signal is blocked here, so it strikes on return, and a core dump shows the stack as it was.
  sigaction(signal, &fatal->previous, nullptr);
  if (fatal->previous.sa_handler == SIG_IGN) std::signal(signal, SIG_DFL);
  raise(signal);
}

}  // namespace

void reportCrashes(const std::string& who) {
  if (!who.empty()) (who + ": ").copy(processName.data(), processName.size() - 1);
  std::array<void*, 1> frame{};
  backtrace(frame.data(), 1);  // its first call loads a library, which a handler must not

  struct sigaction action{};
  action.sa_handler = onFatalSignal;
  action.sa_flags = SA_ONSTACK;
  for (FatalSignal& fatal : fatalSignals) sigaction(fatal.number, &action, &fatal.previous);
}

}  // namespace seda::sandstorm::runner
