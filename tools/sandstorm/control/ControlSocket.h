#pragma once

#include <sandstorm/api/ConfigReaderIF.h>
#include <sys/stat.h>

#include <future>
#include <list>
#include <thread>

#include "control/Controller.h"
#include "workers/Link.h"

namespace seda::sandstorm::runner {

/// The Unix socket of `sandstorm ctl`. A connection carries one command, as its "words", and the answer, as a
/// "text" or an "error".
class ControlSocket {
 public:
  /// Null if the config names none. Throws ConfigException if it cannot be had.
  static std::unique_ptr<ControlSocket> open(const api::ConfigReaderIF& config);

  explicit ControlSocket(const std::string& path);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;

  /// Waits for the commands that have begun, and removes the file.
  ~ControlSocket();

  /// Until then, clients wait.
  void serve(Controller& controller);

 private:
  void acceptAll(Controller& controller);

  const std::string path_;
  Descriptor socket_;
  struct stat file_{};
  std::atomic<bool> closing_{false};
  std::thread thread_;
};

/// The client. Returns what to print, or throws the cause.
std::string sendControlCommand(const std::string& path, const std::vector<std::string>& words);

}  // namespace seda::sandstorm::runner
