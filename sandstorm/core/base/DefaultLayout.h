#pragma once

#include <log4cplus/layout.h>

namespace seda::sandstorm::core {

/// Writes as the pattern "%D{%Y-%m-%d %H:%M:%S.%q} %-5p %c: %m%n" does, but formats the date only once a
/// second. Its appender's lock guards it.
class DefaultLayout final : public log4cplus::Layout {
 public:
  void formatAndAppend(std::ostream& output, const log4cplus::spi::InternalLoggingEvent& event) override;

 private:
  log4cplus::helpers::Time second_;
  std::string date_;
  std::string line_;
};

}  // namespace seda::sandstorm::core
