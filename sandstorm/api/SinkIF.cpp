#include <sandstorm/api/SinkIF.h>

#include <chrono>
#include <thread>

namespace seda::sandstorm::api {

bool SinkIF::blocking_enqueue(EventPtr&& event, int timeoutMillis) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(timeoutMillis);
  while (true) {
    try {
      enqueue(std::move(event));  // NOLINT(bugprone-use-after-move): a refused event is not moved from
      return true;
    } catch (const SinkClosedException&) {
      return false;
    } catch (const SinkFullException&) {
      if (timeoutMillis >= 0 && std::chrono::steady_clock::now() >= deadline) return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace seda::sandstorm::api
