#include <sandstorm/core/CoroutineHandler.h>
#include <sandstorm/core/config/ConfigSchema.h>
#include <sandstorm/core/spi/Launch.h>
#include <sandstorm/core/stage/StageSettings.h>

#include <algorithm>
#include <climits>
#include <cmath>

namespace seda::sandstorm::core {
namespace {

constexpr int kDefaultMaxBatch = 1024;
constexpr std::size_t kSmallestDefaultCapacity = 16;
constexpr std::size_t kLargestDefaultCapacity = 8192;

struct ThreadCounts {
  int least;
  int initial;
  int most;
};

ThreadCounts readThreadCounts(const StageKeys& keys, bool singleThreaded) {
  const int least = std::max(1, keys.getThreadCount("threadPool.minThreads"));
  const int initial = keys.getThreadCount("threadPool.initialThreads");
  int most = keys.getThreadCount("threadPool.maxThreads");
  if (most < 1) most = INT_MAX;
  if (!keys.isSet("threadPool.maxThreads")) most = std::max(most, initial);
  if (least > most) {
    keys.reject("threadPool.minThreads", "threadPool.minThreads is " + std::to_string(least) +
                                             ", which is above threadPool.maxThreads, " +
                                             std::to_string(most));
  }
  return singleThreaded ? ThreadCounts{1, 1, 1} : ThreadCounts{least, std::clamp(initial, least, most), most};
}

/// The values of the keys `prefix` N `suffix`, up to the highest N that is set. -1 stands for one that is
/// not.
std::vector<double> readByClass(const StageKeys& keys, const std::string& prefix, const std::string& suffix) {
  std::vector<double> values;
  values.reserve(kRequestClasses);
  for (int requestClass = 0; requestClass < kRequestClasses; ++requestClass)
    values.push_back(keys.getDouble(prefix + std::to_string(requestClass) + suffix));
  while (!values.empty() && values.back() < 0) values.pop_back();
  return values;
}

/// The scope of a stage would end at a coroutine's first wait.
bool hasPathScope(const StageKeys& keys, HandlerTraits handler) {
  return keys.isSet("rtController.scope") ? keys.getString("rtController.scope", "") == "path"
                                          : handler.isCoroutine;
}

/// Events that need no place under `maxInFlight` are bounded too.
std::optional<std::size_t> readMostSuspended(const StageKeys& keys, HandlerTraits handler) {
  if (!handler.isCoroutine) return std::nullopt;
  const int places = keys.getInt("maxInFlight");
  if (places < 0 && keys.isSet("maxInFlight")) return kNoLimit;
  return static_cast<std::size_t>(std::max(places, 0)) + CoroutineHandler::kMostSuspended;
}

std::optional<AdmissionControl::Settings> readResponseTime(const StageKeys& keys, HandlerTraits handler) {
  if (!keys.getBoolean("rtController.enable")) return std::nullopt;
  const std::string type = keys.getString("rtController.type", "");
  const bool multiclass = type == "multiclass";
  std::vector<double> targets;
  if (multiclass) targets = readByClass(keys, "rtController.multiclass.class", "Target");
  if (targets.empty()) targets.assign(multiclass || hasPathScope(keys, handler) ? kRequestClasses : 1, -1);
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] < 0) targets[i] = keys.getDouble("rtController.targetResponseTime");
    if (targets[i] < 0) {
      keys.reject("rtController.enable",
                  "rtController is enabled but has no target; set rtController.targetResponseTime" +
                      (multiclass ? " or rtController.multiclass.class" + std::to_string(i) + "Target" : "") +
                      ", in milliseconds");
    }
    targets[i] /= 1000;
  }
  return AdmissionControl::Settings{type, std::move(targets)};
}

std::vector<StageSettings::RateLimit> readRateLimits(const StageKeys& keys) {
  const double common = keys.getDouble("rateLimit.rate");
  std::vector<double> rates = readByClass(keys, "rateLimit.multiclass.class", "Rate");
  if (rates.empty() && common >= 0) rates.push_back(common);
  std::vector<StageSettings::RateLimit> limits;
  for (const double own : rates) {
    const double rate = own >= 0 ? own : common;
    const int tenthOfASecond = static_cast<int>(std::clamp(std::ceil(rate / 10), 0.0, 1e9));
    limits.push_back({rate, keys.getInt("rateLimit.depth", tenthOfASecond)});
  }
  return limits;
}

/// A stage that bounds its backlog by refusing has only the capacity that is set for itself.
Capacity readCapacity(const StageKeys& keys) {
  const bool refuses = keys.getInt("queueThreshold") >= 0 || keys.getBoolean("rtController.enable");
  const auto read = [&](const std::string& key, bool applies) {
    const int value = applies || keys.isOwn(key) ? keys.getInt(key) : -1;
    return value < 0 ? kNoLimit : static_cast<std::size_t>(std::max(value, 1));
  };
  const std::size_t events = read("queueCapacity", !refuses);
  const bool countsBytes =
      events != kNoLimit || (!refuses && !keys.isOwn("queueCapacity") && keys.isSet("queueCapacityBytes"));
  // The pool's controller may be waiting for a long queue.
  const bool mayShrink = !keys.getBoolean("threadPool.sizeController.enable");
  return {.events = events,
          .bytes = read("queueCapacityBytes", countsBytes),
          .leastEvents = mayShrink ? kSmallestDefaultCapacity : events,
          .mostEvents = keys.isSet("queueCapacity") ? 0 : kLargestDefaultCapacity};
}

std::optional<Nanos> readDeadline(const StageKeys& keys) {
  const double millis = keys.getDouble("deadline");
  if (millis == -1) return std::nullopt;
  if (millis <= 0) keys.reject("deadline", "deadline must be more than 0, in milliseconds, or -1 for none");
  return fromMillis(millis);
}

Allocation readAllocation(const StageKeys& keys) {
  const std::string name = keys.getString("threadPool.allocation", "");
  return name == "onDemand"  ? Allocation::OnDemand
         : name == "delayed" ? Allocation::Delayed
                             : Allocation::Preallocated;
}

}  // namespace

StageSettings::StageSettings(const api::SandstormConfigIF& config, const StageKeys& keys,
                             HandlerTraits handler)
    : ownKeys(keys.own()),
      traits(handler),
      logLevel(keys.isOwn("log.level") ? keys.getString("log.level", "") : ""),
      queueThreshold(keys.getInt("queueThreshold")),
      capacity(readCapacity(keys)),
      deadline(readDeadline(keys)),
      maxInFlight(keys.getInt("maxInFlight")),
      mostSuspended(readMostSuspended(keys, handler)),
      exclusionGroup(keys.getString("exclusionGroup", "")),
      isSingleThreaded(handler.isSingleThreaded || !exclusionGroup.empty()),
      blockTime(keys.getInt("threadPool.blockTime")),
      crashOnException(config.getBoolean("global.crashOnException")),
      reported(Admin::isWanted(config)),
      graphed(config.getBoolean("global.profile.graph")),
      stuckAfter(keys.getInt("watchdog.timeout")),
      responseTime(readResponseTime(keys, handler)),
      rateLimits(readRateLimits(keys)),
      controlsPath(responseTime && hasPathScope(keys, handler)),
      poolSizeDelay(keys.getInt("threadPool.sizeController.delay")),
      isChangeable(!config.getString("global.control.socket", "").empty()) {
  blockTime = blockTime.count() < 0 ? Millis(1000) : std::max(blockTime, Millis(1));

  if (maxInFlight == 0) keys.reject("maxInFlight", "maxInFlight must be at least 1, or -1 for no limit");

  const int least = keys.getInt("batchController.minBatch");
  const int most = keys.getInt("batchController.maxBatch");
  if (most > 0 && least > most) {
    keys.reject("batchController.minBatch", "batchController.minBatch is " + std::to_string(least) +
                                                ", which is above batchController.maxBatch, " +
                                                std::to_string(most));
  }

  const ThreadCounts counts = readThreadCounts(keys, isSingleThreaded);
  threads = {.allocation = readAllocation(keys),
             .minThreads = counts.least,
             .initialThreads = counts.initial,
             .idleTime = Millis(keys.getInt("threadPool.sizeController.idleTimeThreshold")),
             .allocationDelay = fromMillis(keys.getDouble("threadPool.allocationDelay"))};
  if (threads.allocation != Allocation::Preallocated) {
    // Threads follow single events, which leaves nothing for the controllers of pool and batch to decide.
    sharedPool = false;
    concurrency = counts.most;
    maxBatch = 1;
    return;
  }

  sharedPool =
      keys.getString("threadManager", config.getString("global.defaultThreadManager", "")) == "TPPTM";
  concurrency = counts.initial;
  if (keys.getBoolean("threadPool.sizeController.enable") && counts.least < counts.most) {
    poolSize = {.least = counts.least,
                .most = counts.most,
                .initial = counts.initial,
                .threshold = static_cast<std::size_t>(keys.getInt("threadPool.sizeController.threshold")),
                .idleTime = threads.idleTime,
                .autoMaxDetect = keys.getBoolean("threadPool.sizeController.autoMaxDetect")};
  }

  maxBatch = static_cast<std::size_t>(most > 0 ? most : std::max(least, kDefaultMaxBatch));
  if (keys.getBoolean("batchController.enable")) {
    batchSize = {.least = static_cast<std::size_t>(least),
                 .most = maxBatch,
                 .window = Millis(keys.getInt("batchController.recalcWindow")),
                 .memory = keys.getDouble("batchController.smoothConst")};
  }
}

}  // namespace seda::sandstorm::core
