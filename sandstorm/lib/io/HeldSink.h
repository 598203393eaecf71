#pragma once

#include <sandstorm/lib/io/Endpoint.h>

namespace seda::sandstorm::lib::io {

/// The sink that a socket or file reports to. Events keep their socket alive and a queue keeps its events, so
/// a socket that has closed must not keep the queue in turn. Use it under the endpoint's lock.
class HeldSink {
 public:
  explicit HeldSink(api::SinkPtr sink = nullptr) : weak_(sink), strong_(std::move(sink)) {}

  /// Null after letGo().
  [[nodiscard]] const api::SinkPtr& held() const { return strong_; }

  /// Null after letGo() only if nobody else has it.
  api::SinkPtr get(Guard& guard) const {
    if (strong_) return strong_;
    api::SinkPtr sink = weak_.lock();
    guard.release(sink);  // in case it is the last
    return sink;
  }

  [[nodiscard]] bool is(const api::SinkIF* sink) const { return sink == address_; }
  void letGo(Guard& guard) { guard.release(std::move(strong_)); }

 private:
  std::weak_ptr<api::SinkIF> weak_;
  api::SinkPtr strong_;
  const api::SinkIF* address_ = strong_.get();
};

}  // namespace seda::sandstorm::lib::io
