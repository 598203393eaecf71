#pragma once

#include <sandstorm/api/QueueElementIF.h>

namespace seda::sandstorm::lib::aSocket {

/// The base of the events that report a failure.
class aSocketErrorEvent : public virtual api::QueueElementIF {
 public:
  explicit aSocketErrorEvent(std::string message) : message_(std::move(message)) {}

  [[nodiscard]] const std::string& getMessage() const { return message_; }
  [[nodiscard]] std::string toString() const override { return message_; }

 private:
  std::string message_;
};

}  // namespace seda::sandstorm::lib::aSocket
