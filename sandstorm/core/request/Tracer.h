#pragma once

#include <sandstorm/core/Trace.h>
#include <sandstorm/core/base/TokenBucket.h>
#include <sandstorm/core/request/Request.h>

#include <functional>
#include <mutex>

namespace seda::sandstorm::core {

/// Decides which of a runtime's requests are sampled, and hears of each when it has finished. Any thread may
/// use it.
class Tracer : public std::enable_shared_from_this<Tracer> {
 public:
  struct Settings {
    double sampleRate = 0;
    double forcedPerSecond = 0;  ///< How many more are sampled because their callers ask for it.
    bool exports = false;        ///< If so it is on even at a rate of 0.
  };

  /// `listener` is called by the thread that finishes a request, and must not block.
  Tracer(Settings settings, std::function<void(Trace)> listener);

  /// While it is off, requests are to be left as they are.
  [[nodiscard]] bool isOn() const { return exports_ || sampleRate_.load(std::memory_order_relaxed) > 0; }
  void setSampleRate(double rate) { sampleRate_ = rate; }

  /// How many requests pass before the next that is sampled by chance.
  [[nodiscard]] std::uint32_t drawGap() const;

  /// For a request that no tracer has seen, or null for a new one. `isDrawn` says whether chance has chosen
  /// it.
  RequestRef begin(RequestRef request, bool isDrawn, const std::string& path);

 private:
  friend class Recording;

  bool mayForce();

  std::atomic<double> sampleRate_;
  const bool exports_;
  const std::function<void(Trace)> listener_;
  std::mutex mutex_;
  TokenBucket forced_;
};

/// The node at which a sampled request begins. It gathers the spans.
class Recording final : public Request {
 public:
  struct Span {
    std::string stage;
    SpanId id = 0;
    SpanId parent = 0;
    TimePoint sentAt;
    Nanos paused{};
    TimePoint begunAt;
    TimePoint endedAt;
    const char* outcome = "";
  };

  Recording(RequestRef parent, TraceContext trace, std::string path, std::weak_ptr<Tracer> tracer);
  ~Recording() override;

  /// False once the trace is full. A request that goes round for ever must not grow for ever.
  bool mayAddSpan() { return begun_.fetch_add(1, std::memory_order_relaxed) < kMostSpans; }
  void add(Span span);

 private:
  static constexpr std::int64_t kMostSpans = 256;

  [[nodiscard]] Trace describe();

  const TraceContext trace_;
  const std::string path_;
  const std::weak_ptr<Tracer> tracer_;
  const TimePoint began_ = Clock::now();
  const std::chrono::system_clock::time_point date_ = std::chrono::system_clock::now();
  std::atomic<std::int64_t> begun_{0};
  std::mutex mutex_;
  std::vector<Span> spans_;
};

}  // namespace seda::sandstorm::core
