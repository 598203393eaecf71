#pragma once

#include <log4cplus/appender.h>
#include <unistd.h>

namespace seda::sandstorm::core {

/// Takes the place of log4cplus's, which is silent for good after one failed write, and lets another
/// process's line land in the middle of its own.
class ConsoleAppender final : public log4cplus::Appender {
 public:
  static constexpr const char* kTypeName = "sandstorm::ConsoleAppender";

  /// Makes kTypeName known to properties files. Call it once.
  static void offer();

  /// To standard error.
  ConsoleAppender() = default;
  explicit ConsoleAppender(const log4cplus::helpers::Properties& properties);
  ~ConsoleAppender() override { destructorImpl(); }

  void close() override { closed = true; }

 private:
  void append(const log4cplus::spi::InternalLoggingEvent& event) override;

  int descriptor_ = STDERR_FILENO;
  std::uint64_t lostLines_ = 0;
  int lastError_ = 0;
};

}  // namespace seda::sandstorm::core
