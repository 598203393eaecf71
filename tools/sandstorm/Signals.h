#pragma once

namespace seda::sandstorm::runner {

/// The operating system's signals, as flags and a descriptor. The first SIGINT or SIGTERM asks for an orderly
/// stop, within the ExitLimit, and a second ends the process.
///
/// It uses handlers and not a signal mask, which programs that a stage starts would inherit.
class Signals {
 public:
  /// What SIGHUP means to each: an orderly stop, a reload, and nothing.
  enum class Role { Single, Supervisor, Worker };

  /// From now on a signal is remembered.
  static void install(Role role);

  /// Asks for a stop, but does not count as the first signal.
  static void requestStop();

  /// Asks for the patient stop of a worker that a reload has replaced.
  static void requestHandover();

  static bool stopWanted();
  static bool handoverWanted();
  static bool takeReload();

  /// Readable from a signal, a child's end or wake(), until clear().
  static int descriptor();
  static void wake();
  static void clear();
};

}  // namespace seda::sandstorm::runner
