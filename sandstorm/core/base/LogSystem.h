#pragma once

#include <sandstorm/core/spi/Log.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace seda::sandstorm::core {

/// One runtime's log: a log4cplus hierarchy of its own, so that runtimes in one process, and a program that
/// uses log4cplus itself, do not disturb each other. Any thread may use it.
class LogSystem {
 public:
  /// Follows `global.log`. Throws ConfigException if the properties file cannot be read.
  explicit LogSystem(const SandstormConfig& config);
  ~LogSystem();

  /// Where the properties file is, if the config names one. Throws as the constructor does.
  static std::optional<std::string> findProperties(const SandstormConfig& config);

  /// `listener` also gets each message, as "LEVEL name: text". Call it before anything is logged.
  void listen(std::function<void(const std::string&)> listener);

 private:
  friend class Logger;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace seda::sandstorm::core
