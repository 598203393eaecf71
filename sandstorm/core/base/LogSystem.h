#pragma once

#include <sandstorm/api/LoggerIF.h>
#include <sandstorm/core/base/TokenBucket.h>

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace seda::sandstorm::core {

class SandstormConfig;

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

  /// Puts `tag` before every message of this process. Call it before there is a LogSystem.
  static void setTag(std::string tag);

 private:
  friend class Logger;
  struct State;
  std::unique_ptr<State> state_;
};

/// Logs under one name. It keeps its LogSystem alive.
class Logger final : public api::LoggerIF {
 public:
  Logger(std::shared_ptr<LogSystem> system, std::string name);

  /// A logger for the same log under another name.
  [[nodiscard]] Logger named(std::string name) const { return {system_, std::move(name)}; }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool enabled(api::LogLevel level) const override;
  void write(api::LogLevel level, std::string_view message) const override;

 private:
  std::shared_ptr<LogSystem> system_;
  std::string name_;
  std::string configuredName_;  ///< The nearest logger that log4cplus has, or "" for the root.
  int threshold_;
};

/// Limits a message that could repeat without end to a few at once and then one a second.
class LogThrottle {
 public:
  /// If the message may be written now: what to append to it, which counts the ones left out before it.
  std::optional<std::string> admit();

 private:
  std::mutex mutex_;
  TokenBucket bucket_{1, 5, TimePoint()};
  std::uint64_t leftOut_ = 0;
};

}  // namespace seda::sandstorm::core
