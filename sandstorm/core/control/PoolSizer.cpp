#include <sandstorm/core/control/PoolSizer.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace seda::sandstorm::core {
namespace {

/// The pool is sized to work off its backlog in this many seconds.
constexpr double kCatchUp = 0.5;

/// More threads are kept if they add this share of what they would if nothing were contended.
constexpr double kWorthwhile = 0.4;

/// A doubling shows in a few events, and a small step only in many. No trial lasts longer than the last.
constexpr double kCoarseEvents = 30;
constexpr double kFineEvents = 200;
constexpr double kFineSeconds = 0.5;
constexpr double kLongestTrial = 5;

/// The pause after a failed trial doubles, from the one to the other.
constexpr std::chrono::seconds kShortestRest{1};
constexpr std::chrono::seconds kLongestRest{16};

}  // namespace

PoolSizer::PoolSizer(const Settings& settings, TimePoint now)
    : settings_(settings), last_{now}, idleSince_(now), current_{settings.initial}, saved_(current_) {}

void PoolSizer::restart(const Settings& settings) {
  const Reading last = last_;
  *this = PoolSizer(settings, last.now);
  last_ = last;
}

int PoolSizer::update(const Reading& reading) {
  const Reading last = std::exchange(last_, reading);
  const double span = toSeconds(reading.now - last.now);
  if (span <= 0) return size();
  const auto finished = static_cast<double>(reading.finished - last.finished);
  throughput_ = finished / span;

  const bool backlogged = reading.waiting >= std::max<std::size_t>(settings_.threshold, 1);
  const bool lasting = std::exchange(wasBacklogged_, backlogged) && backlogged;
  const double demand = static_cast<double>(reading.offered - last.offered) +
                        static_cast<double>(reading.waiting) * span / kCatchUp;
  const double needed = size() * demand / std::max(finished, 0.5);
  const bool starved = backlogged && reading.mostRunning >= size() && needed > (lasting ? 1 : 2) * size();
  const int wanted =
      starved ? static_cast<int>(std::min({std::ceil(needed), 2.0 * size(), 1.0 * settings_.most})) : size();

  if (!settings_.autoMaxDetect) {
    resize(wanted);
  } else if (!std::exchange(settling_, false) && lasting) {
    // Only a backlog shows what the threads can do, so a trial may span several.
    current_.events += finished;
    current_.seconds += span;
    experiment(reading.now, wanted);
  }
  retireIdle(reading);
  return size();
}

void PoolSizer::resize(int threads) {
  threads = std::clamp(threads, settings_.least, settings_.most);
  if (threads == size()) return;
  current_ = {threads};
  settling_ = true;
  idleSince_ = last_.now;
  mostRunningWhileIdle_ = 0;
}

void PoolSizer::retireIdle(const Reading& reading) {
  mostRunningWhileIdle_ = std::max(mostRunningWhileIdle_, reading.mostRunning);
  if (mostRunningWhileIdle_ >= size() || (onTrial_ && wasBacklogged_)) {
    idleSince_ = reading.now;
    mostRunningWhileIdle_ = 0;
  } else if (reading.now > idleSince_ && reading.now - idleSince_ >= settings_.idleTime) {
    if (!wasBacklogged_) {  // what was learnt was about a load that has gone
      onTrial_ = nearBest_ = false;
      upward_ = true;
      rest_ = {};
      nextTrial_ = reading.now;
    }
    resize(mostRunningWhileIdle_);
  }
}

void PoolSizer::experiment(TimePoint now, int wanted) {
  const bool measured = nearBest_ ? current_.events >= kFineEvents && current_.seconds >= kFineSeconds
                                  : current_.events >= kCoarseEvents;
  if (!measured && current_.seconds < kLongestTrial) return;
  if (onTrial_) judgeTrial(now);
  if (now < nextTrial_) {
    // Only the latest throughput is a fair base for the next trial.
    if (current_.seconds > 2 * kLongestTrial) current_ = {size(), current_.events / 2, current_.seconds / 2};
    return;
  }

  const int step = std::max(1, size() / 4);
  if (size() <= settings_.least) upward_ = true;
  if (nearBest_ && wanted == size() && size() > settings_.least) upward_ = false;
  const int trial = !upward_ ? size() - step : nearBest_ ? std::min(wanted, size() + step) : wanted;
  saved_ = current_;
  resize(trial);
  onTrial_ = size() != saved_.threads;
}

void PoolSizer::judgeTrial(TimePoint now) {
  onTrial_ = false;
  const bool grew = size() > saved_.threads;
  const Measure& fewer = grew ? saved_ : current_;
  const Measure& more = grew ? current_ : saved_;
  const double ideal = static_cast<double>(more.threads) / fewer.threads - 1;
  const bool moreIsBetter = more.rate() >= fewer.rate() * (1 + kWorthwhile * ideal);
  if (moreIsBetter == grew) {
    saved_ = current_;
    rest_ = {};
    return;
  }
  resize(saved_.threads);
  nearBest_ = true;
  upward_ = !grew;
  rest_ = std::clamp<Nanos>(2 * rest_, kShortestRest, kLongestRest);
  nextTrial_ = now + rest_;
}

}  // namespace seda::sandstorm::core
