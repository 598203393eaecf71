#include <sandstorm/api/ProfilerIF.h>
#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/io/Endpoint.h>

namespace seda::sandstorm::lib::io {
namespace {

/// The rate controller lets this much time's worth of reads come at once.
constexpr core::Millis kReadBurst{10};

/// Any number of workers can do a loop's work, but only one at a time can gather it. More loops than that
/// needs would only wake more workers under a light load.
constexpr int kCpusForEachShard = 8;
constexpr int kMostShards = 16;  ///< Each has four descriptors.

}  // namespace

Reactor::Settings::Settings(const api::SandstormConfigIF& config)
    : bindAddress(config.getString("global.aSocket.bindAddress", "")),
      maxQueuedPackets(config.getInt("global.aSocket.maxQueuedPackets")),
      maxQueuedBytes(config.getInt("global.aSocket.maxQueuedBytes")),
      stallTimeout(config.getInt("global.aSocket.stallTimeout")),
      connectTimeout(config.getInt("global.aSocket.connectTimeout")),
      halfCloseTimeout(config.getInt("global.aSocket.halfCloseTimeout")),
      closeTimeout(config.getInt("global.aSocket.closeTimeout")),
      readInterval(config.getBoolean("global.aSocket.rateController.enable")
                       ? core::fromMillis(1000 / config.getDouble("global.aSocket.rateController.rate"))
                       : core::Nanos()) {}

Reactor::Reactor(core::Host& host)
    : host_(host),
      settings_(host.getConfig()),
      log_(host.log().named("aSocket")),
      shards_(std::min((host.cpus() + kCpusForEachShard - 1) / kCpusForEachShard, kMostShards)) {
  for (Shard& shard : shards_) {
    shard.loop = std::make_shared<EventLoop>(log_);
    shard.polling = host.startPolling(shard.loop);
  }
  if (host.getConfig().getBoolean("global.profile.sockets")) addProfileSeries();
}

Reactor::~Reactor() = default;

void Reactor::addProfileSeries() {
  const auto add = [this](const std::string& name, std::size_t Endpoint::Census::* figure) {
    host_.getProfiler().add(name, [this, figure] {
      std::size_t total = 0;
      for (const auto& endpoint : endpoints()) total += endpoint->census().*figure;
      return static_cast<int>(total);
    });
  };
  add("aSocket open sockets", &Endpoint::Census::sockets);
  add("aSocket pending writes", &Endpoint::Census::writes);
  add("aSocket events waiting for room", &Endpoint::Census::events);
}

void Reactor::describe(core::Report& report) const {
  const auto closed = static_cast<double>(closed_);  // first, so that it is never the greater
  const auto opened = static_cast<double>(opened_);
  report.figures.push_back({"sandstorm_connections_open", "TCP connections that are open.", opened - closed});
  report.figures.push_back(
      {"sandstorm_connections_opened_total", "TCP connections accepted or made.", opened});
}

void Reactor::warn(const std::string& message) {
  if (const auto more = warnings_.admit()) log_.warn(message, *more);
}

void Reactor::warnOfMemory() noexcept {
  try {
    warn("memory has run out, which may have cost a connection");
  } catch (const std::bad_alloc&) {  // there is none even for that
  }
}

std::vector<std::shared_ptr<Endpoint>> Reactor::endpoints() const {
  std::vector<std::shared_ptr<Endpoint>> alive;
  for (const Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    alive.reserve(alive.size() + shard.endpoints.size());
    for (const auto& entry : shard.endpoints) {
      if (auto endpoint = entry.second.lock()) alive.push_back(std::move(endpoint));
    }
  }
  return alive;
}

core::TimePoint Reactor::reserveRead(core::TimePoint now) {
  const std::lock_guard lock(readsMutex_);
  const core::TimePoint granted = std::max(nextRead_, now - kReadBurst);
  nextRead_ = granted + settings_.readInterval;
  return granted;
}

void Reactor::enterPhase(StopPhase phase) {
  phase_ = phase;
  for (const auto& endpoint : endpoints()) endpoint->review();
}

void Reactor::beginStop(core::StopCause cause) {
  reloading_ = cause == core::StopCause::Reload;
  enterPhase(StopPhase::Stopping);
}

core::Service::Pending Reactor::pending() {
  Pending pending;
  for (const auto& endpoint : endpoints()) {
    const Endpoint::Census census = endpoint->census();
    pending.requests += census.requests;
    if (census.busy) pending.transferred += census.transferred;
  }
  return pending;
}

std::optional<std::uint64_t> Reactor::restingCount() {
  std::uint64_t count = 0;
  for (const auto& endpoint : endpoints()) {
    const Endpoint::Census census = endpoint->census();
    if (census.busy) return std::nullopt;
    count += census.activity;
  }
  for (const Shard& shard : shards_) {
    const std::lock_guard lock(shard.mutex);
    count += shard.enrolments;
  }
  return count;
}

void Reactor::stop() {
  for (Shard& shard : shards_) shard.polling.reset();
  std::size_t unfinished = 0;
  for (const auto& endpoint : endpoints()) {
    const Endpoint::Census census = endpoint->census();
    unfinished += census.writes + census.requests;
  }
  enterPhase(StopPhase::Stopped);
  for (Shard& shard : shards_) shard.loop->drain();
  if (cutOff_ > 0)
    log_.error("the stop has cut off ", cutOff_.load(), " HTTP requests that had no answer yet");
  if (unfinished > 0)
    log_.error("the time allowed for stopping has passed, so ", unfinished,
               " writes or requests of sockets and files were discarded");
  if (cutOff_ + unfinished > 0) host_.noteFailure();
}

}  // namespace seda::sandstorm::lib::io
