#pragma once

#include <sandstorm/api/LoggerIF.h>
#include <sandstorm/core/spi/Time.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace seda::sandstorm::core {

struct LogChannel;
class LogSystem;
class SandstormConfig;

/// Logs under one name. It keeps its LogSystem alive.
class Logger final : public api::LoggerIF {
 public:
  Logger(std::shared_ptr<LogSystem> system, std::string name);

  /// For a new log that follows `global.log`. Throws ConfigException if its properties file cannot be read.
  Logger(const SandstormConfig& config, std::string name);

  /// Puts `tag` before every message of this process. Call it before there is a logger.
  static void setProcessTag(std::string tag);

  /// Other processes write to the same log files. Call it before there is a logger.
  static void shareFiles();

  /// A logger for the same log under another name.
  [[nodiscard]] Logger named(std::string name) const { return {system_, std::move(name)}; }

  /// Takes a value of `log.level`. The first is for the whole log, and the second for this object alone, in
  /// place of any other level. Any thread may call them.
  void setRootLevel(const std::string& level) const;
  void setOwnLevel(const std::string& level);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool enabled(api::LogLevel level) const override;
  void write(api::LogLevel level, std::string_view message) const override;

 private:
  struct Level : std::atomic<int> {
    static constexpr int kUnset = -1;

    Level() : atomic(kUnset) {}
    Level(const Level& other) : atomic(other.load()) {}
    Level& operator=(const Level&) = delete;
  };

  std::shared_ptr<LogSystem> system_;
  std::string name_;
  const LogChannel* channel_;
  Level ownLevel_;
};

/// Limits a message that could repeat without end to a few at once and then one a second.
class LogThrottle {
 public:
  /// If the message may be written now: what to append to it, which counts the ones left out before it.
  std::optional<std::string> admit();

 private:
  std::mutex mutex_;
  TimePoint paidUntil_;  ///< Each message moves it on by a second.
  std::uint64_t leftOut_ = 0;
};

/// The type and message of the exception being handled, whatever it is. Call it in a catch block.
std::string describeCurrentException();

}  // namespace seda::sandstorm::core
