#include <log4cplus/spi/loggingevent.h>
#include <sandstorm/core/base/DefaultLayout.h>

namespace seda::sandstorm::core {

void DefaultLayout::formatAndAppend(std::ostream& output, const log4cplus::spi::InternalLoggingEvent& event) {
  const auto second = std::chrono::floor<std::chrono::seconds>(event.getTimestamp());
  if (second != second_ || date_.empty()) {
    date_ = log4cplus::helpers::getFormattedTime("%Y-%m-%d %H:%M:%S.", second);
    second_ = second;
  }
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(event.getTimestamp() - second).count();
  const std::string& level = llmCache.toString(event.getLogLevel());
  line_.assign(date_).append(std::to_string(1000 + millis), 1).append(" ").append(level);
  line_.append(level.size() < 5 ? "  " : " ").append(event.getLoggerName()).append(": ");
  output << line_ << event.getMessage() << '\n';
}

}  // namespace seda::sandstorm::core
