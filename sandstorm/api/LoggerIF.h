#pragma once

#include <sstream>
#include <string_view>

namespace seda::sandstorm::api {

enum class LogLevel { Trace, Debug, Info, Warn, Error, Fatal };

/// Writes to the runtime's log. Any thread may call it.
///
///     log.warn("order ", id, " is late by ", millis, " ms");
///
/// The parts are joined with `<<`, and only if the level is enabled.
class LoggerIF {
 public:
  virtual ~LoggerIF() = default;

  [[nodiscard]] virtual bool enabled(LogLevel level) const = 0;

  /// Writes `message` if `level` is enabled.
  virtual void write(LogLevel level, std::string_view message) const = 0;

  template <class... Parts>
  void log(LogLevel level, const Parts&... parts) const {
    if (!enabled(level)) return;
    std::ostringstream message;
    (message << ... << parts);
    write(level, message.str());
  }

  void trace(const auto&... parts) const { log(LogLevel::Trace, parts...); }
  void debug(const auto&... parts) const { log(LogLevel::Debug, parts...); }
  void info(const auto&... parts) const { log(LogLevel::Info, parts...); }
  void warn(const auto&... parts) const { log(LogLevel::Warn, parts...); }
  void error(const auto&... parts) const { log(LogLevel::Error, parts...); }
  void fatal(const auto&... parts) const { log(LogLevel::Fatal, parts...); }
};

}  // namespace seda::sandstorm::api
