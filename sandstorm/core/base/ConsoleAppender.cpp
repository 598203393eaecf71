#include <log4cplus/helpers/property.h>
#include <log4cplus/spi/factory.h>
#include <poll.h>
#include <sandstorm/core/base/ConsoleAppender.h>

#include <mutex>

namespace seda::sandstorm::core {
namespace {

/// A long line takes several writes, and each runtime has an appender of its own.
constinit std::mutex consoleMutex;

/// Returns the error, or 0. Whoever shares the descriptor may have made it non-blocking.
int writeWhole(int descriptor, std::string_view text) {
  const std::lock_guard lock(consoleMutex);
  while (!text.empty()) {
    if (const ssize_t count = write(descriptor, text.data(), text.size()); count >= 0) {
      text.remove_prefix(static_cast<std::size_t>(count));
    } else if (pollfd room{descriptor, POLLOUT, 0}; errno == EAGAIN) {
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

}  // namespace

void ConsoleAppender::offer() {
  namespace spi = log4cplus::spi;
  spi::getAppenderFactoryRegistry().put(
      std::make_unique<spi::FactoryTempl<ConsoleAppender, spi::AppenderFactory>>(kTypeName));
}

ConsoleAppender::ConsoleAppender(const log4cplus::helpers::Properties& properties) : Appender(properties) {
  bool toStandardError = false;
  properties.getBool(toStandardError, "logToStdErr");
  descriptor_ = toStandardError ? STDERR_FILENO : STDOUT_FILENO;
}

void ConsoleAppender::append(const log4cplus::spi::InternalLoggingEvent& event) {
  std::string text;
  if (lostLines_ > 0) {
    lseek(descriptor_, 0, SEEK_END);  // room may have been made by emptying the file
    // The last line may have been cut short.
    text = "\nSandstorm: " + std::to_string(lostLines_) +
           " lines of the log were lost: " + std::generic_category().message(lastError_) + "\n";
  }
  lastError_ = writeWhole(descriptor_, formatEvent(event).insert(0, text));
  lostLines_ = lastError_ != 0 ? lostLines_ + 1 : 0;
}

}  // namespace seda::sandstorm::core
