#pragma once

#include <ostream>
#include <vector>

#include "Message.h"

namespace seda::sandstorm::simplesa {

/// What became of the messages of one stretch of a run.
class Tally {
 public:
  /// For each class, the response time in milliseconds past which a reply is late. With none there is one
  /// class.
  explicit Tally(std::vector<double> deadlines);

  /// The message has just come back.
  void add(const Message& message);
  [[nodiscard]] std::size_t size() const { return count_; }

  void print(std::ostream& out, const std::string& title);

 private:
  struct Class {
    std::vector<double> served;  ///< Response times.
    std::size_t refused = 0;
    std::size_t failed = 0;
  };

  std::vector<double> deadlines_;
  std::vector<Class> classes_;
  std::size_t count_ = 0;
  std::chrono::steady_clock::time_point began_ = core::ssTimer::now();
  std::chrono::steady_clock::time_point ended_ = began_;
};

}  // namespace seda::sandstorm::simplesa
