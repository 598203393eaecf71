#include <sandstorm/core/observe/TraceStore.h>
#include <sandstorm/core/spi/Chance.h>

#include <utility>

namespace seda::sandstorm::core {
namespace {

constexpr std::chrono::seconds kTracePeriod{30};
constexpr std::size_t kMostPaths = 64;
constexpr std::size_t kMostTimes = 2048;
constexpr std::size_t kSlowestKept = 5;

void keepIfSlow(std::vector<Trace>& slowest, const Trace& trace) {
  const auto place = std::ranges::upper_bound(slowest, trace.seconds, std::greater(), &Trace::seconds);
  if (std::cmp_greater_equal(place - slowest.begin(), kSlowestKept)) return;
  slowest.insert(place, trace);
  if (slowest.size() > kSlowestKept) slowest.pop_back();
}

}  // namespace

void TraceStore::forgetOld(TimePoint now) {
  sweptAt_ = now;
  for (auto& [name, periods] : paths_) {
    while (!periods.empty() && now - periods.front().began >= 2 * kTracePeriod) periods.pop_front();
  }
  std::erase_if(paths_, [](const auto& path) { return path.second.empty(); });
}

void TraceStore::add(TimePoint now, const Trace& trace) {
  const std::lock_guard lock(mutex_);
  if (now - sweptAt_ >= kTracePeriod) forgetOld(now);
  if (paths_.size() >= kMostPaths && !paths_.contains(trace.path)) return;
  Periods& periods = paths_[trace.path];
  if (periods.empty() || now - periods.back().began >= kTracePeriod) periods.push_back({now});
  Period& period = periods.back();
  if (std::cmp_less_equal(++period.count, kMostTimes)) {
    period.times.push_back(trace.seconds);
  } else if (const auto place = static_cast<std::size_t>(chance() * static_cast<double>(period.count));
             place < kMostTimes) {
    period.times[place] = trace.seconds;
  }
  keepIfSlow(period.slowest, trace);
}

void TraceStore::describe(TimePoint now, Report& report) {
  std::unique_lock lock(mutex_);
  forgetOld(now);
  const std::map<std::string, Periods> paths = paths_;
  lock.unlock();

  for (const auto& [name, periods] : paths) {
    PathReport& path = report.paths.emplace_back();
    path.name = name;
    std::vector<std::pair<double, double>> times;  // each with the requests that it stands for
    for (const Period& period : periods) {
      path.samples += static_cast<int>(period.count);
      const double weight = static_cast<double>(period.count) / static_cast<double>(period.times.size());
      for (const double time : period.times) times.emplace_back(time, weight);
      for (const Trace& trace : period.slowest) keepIfSlow(path.slowest, trace);
    }
    std::ranges::sort(times);
    const auto publish = [&, &stage = name](double share, const char* label) {
      double above = (1 - share) * path.samples + 1e-6;
      const auto found = std::find_if(times.rbegin(), std::prev(times.rend()),
                                      [&](const auto& time) { return (above -= time.second) < 0; });
      report.figures.push_back(
          {"sandstorm_path_latency_seconds",
           "From a stage to the end of all that followed, for the last minute's sampled requests.",
           found->first,
           {{"stage", stage}, {"percentile", label}}});
      return found->first;
    };
    path.p50 = publish(0.5, "50");
    path.p90 = publish(0.9, "90");
    path.p99 = publish(0.99, "99");
  }
}

}  // namespace seda::sandstorm::core
