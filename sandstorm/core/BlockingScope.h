#pragma once

namespace seda::sandstorm::core {

/// Put one around a call that may block, such as a database query. On a worker of the shared pool it hands
/// the worker's other work and its CPU share to another thread at once, where the pool's monitor would take
/// a few milliseconds to notice. It is never required, nests, and does nothing on other threads.
class BlockingScope {
 public:
  BlockingScope() noexcept;
  BlockingScope(const BlockingScope&) = delete;
  BlockingScope& operator=(const BlockingScope&) = delete;
  ~BlockingScope();
};

}  // namespace seda::sandstorm::core
