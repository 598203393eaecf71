#pragma once

namespace seda::sandstorm::core {

/// Whose code the calling thread is running. Each is null if it is not known.
struct RunningCode {
  const char* stage = nullptr;
  const char* library = nullptr;  ///< The file that holds the class of the stage's handler.

  /// For a signal handler: it allocates nothing, but may wait for the dynamic linker's lock.
  static RunningCode now() noexcept;
};

}  // namespace seda::sandstorm::core
