#pragma once

#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/spi/Report.h>

#include <condition_variable>
#include <deque>
#include <thread>

namespace seda::sandstorm::core {

/// Posts traces to a collector, by OTLP over HTTP, from a thread of its own. Its queue is bounded, and what
/// does not fit is dropped and counted, so a collector that is slow or gone never slows a stage.
class OtlpExporter {
 public:
  /// The URL must be valid.
  OtlpExporter(const std::string& url, std::string serviceName, const Logger& log);
  OtlpExporter(const OtlpExporter&) = delete;
  OtlpExporter& operator=(const OtlpExporter&) = delete;
  ~OtlpExporter() { stop(); }

  // Any thread may call these two.
  void add(Trace trace);
  void describe(Report& report) const;

  /// Sends what is left, for a second or two at most.
  void stop();

 private:
  class Connection;

  void run();
  std::vector<Trace> takeBatch();
  std::size_t send(Connection& connection, const std::vector<Trace>& batch, std::size_t spans);
  [[nodiscard]] bool isTooLate() const { return RealClock::now() >= stopBy_.load(); }

  const std::string url_;
  const std::string serviceName_;
  const Logger log_;
  LogThrottle failures_;
  std::atomic<std::uint64_t> exported_{0};
  std::atomic<std::uint64_t> dropped_{0};
  std::atomic<TimePoint> stopBy_{kNever};

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Trace> queue_;
  std::size_t queuedSpans_ = 0;
  std::thread thread_;
};

}  // namespace seda::sandstorm::core
