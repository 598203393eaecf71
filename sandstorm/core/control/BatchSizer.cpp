#include <sandstorm/core/control/BatchSizer.h>

#include <algorithm>
#include <cmath>

namespace seda::sandstorm::core {
namespace {

/// The share of the largest batch's throughput that may be given up.
constexpr double kSacrifice = 0.04;

/// What the runtime spends on a turn outside the handler, in seconds.
constexpr double kTurnOverhead = 300e-9;

constexpr std::size_t kProbeEvery = 4;
constexpr std::size_t kFewestTurns = 2 * kProbeEvery;

/// A turn counts for at most this many times its expected length: the thread was probably descheduled.
constexpr double kOutlier = 3;

}  // namespace

BatchSizer::BatchSizer(const Settings& settings, TimePoint now)
    : settings_(settings), size_(settings.most), windowBegan_(now) {}

std::size_t BatchSizer::record(TimePoint now, std::size_t events, Nanos elapsed) {
  const auto count = static_cast<double>(events);
  double time = toSeconds(elapsed) + kTurnOverhead;
  if (fixed_ + each_ > 0) time = std::min(time, kOutlier * (fixed_ + each_ * count));
  sums_.turns += 1;
  sums_.events += count;
  sums_.eventsSquared += count * count;
  sums_.time += time;
  sums_.eventsByTime += count * time;

  if (++turnsInWindow_ >= kFewestTurns && now - windowBegan_ >= settings_.window) {
    refit();
    turnsInWindow_ = 0;
    windowBegan_ = now;
  }
  if (turnsInWindow_ % kProbeEvery != kProbeEvery - 1) return size_;
  return size_ >= 2 * settings_.least || size_ == settings_.most
             ? std::max(settings_.least, std::min(events, size_) / 2)
             : std::min(settings_.most, 2 * size_);
}

void BatchSizer::refit() {
  const double meanEvents = sums_.events / sums_.turns;
  const double meanTime = sums_.time / sums_.turns;
  const double variance = sums_.eventsSquared / sums_.turns - meanEvents * meanEvents;
  const double covariance = sums_.eventsByTime / sums_.turns - meanEvents * meanTime;
  for (double* sum : {&sums_.turns, &sums_.events, &sums_.eventsSquared, &sums_.time, &sums_.eventsByTime})
    *sum *= settings_.memory;
  // Batches that are all alike, as under a light load, say nothing about their size.
  if (variance < 0.01 * meanEvents * meanEvents) return;

  each_ = std::clamp(covariance / variance, 0.0, meanTime / meanEvents);
  fixed_ = std::max(0.0, meanTime - each_ * meanEvents);
  const double allowed = (each_ + fixed_ / static_cast<double>(settings_.most)) / (1 - kSacrifice) - each_;
  const auto current = static_cast<double>(size_);
  const double ideal = std::clamp(std::ceil(fixed_ / allowed), current / 2, current * 4);
  size_ = std::clamp(static_cast<std::size_t>(ideal), settings_.least, settings_.most);
}

double BatchSizer::throughputAt(std::size_t events) const {
  const auto count = static_cast<double>(events);
  return fixed_ + each_ > 0 ? count / (fixed_ + each_ * count) : 0;
}

}  // namespace seda::sandstorm::core
