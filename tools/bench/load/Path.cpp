#include "Path.h"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <mutex>
#include <random>
#include <regex>

namespace bench {
namespace {

std::vector<std::string> split(const std::string& text, const char* separators) {
  std::vector<std::string> parts;
  if (!text.empty()) boost::split(parts, text, boost::is_any_of(separators));
  return parts;
}

/// CoDel as servers use it, whose clients do not slow down as TCP does: if the least wait of the last 100 ms
/// was above the target, whatever has waited for twice the target is dropped.
class CoDel {
 public:
  explicit CoDel(Nanos target) : target_(target) {}

  bool drops(Clock::time_point sentAt) {
    if (target_ == Nanos()) return false;
    const auto now = Clock::now();
    const std::lock_guard lock(mutex_);
    least_ = std::min(least_, now - sentAt);
    if (now >= intervalEnd_) {
      overloaded_ = std::exchange(least_, Nanos::max()) > target_;
      intervalEnd_ = now + std::chrono::milliseconds(100);
    }
    return overloaded_ && now - sentAt > 2 * target_;
  }

 private:
  const Nanos target_;
  std::mutex mutex_;
  Nanos least_ = Nanos::max();
  Clock::time_point intervalEnd_;
  bool overloaded_ = false;
};

}  // namespace

class Path::Step final : public api::EventHandlerIF {
 public:
  Step(Path& path, std::size_t level, const std::string& text, const Options& options)
      : path_(path),
        level_(level),
        exponential_(options.number("exponential") != 0),
        coDel_(options.millis("codel")) {
    std::smatch parts;
    if (!std::regex_match(text, parts, std::regex(R"(([cst])([\d.]+)(?:>([\d.]+))?(?:\*(\d+))?)")))
      throw std::invalid_argument("no such step: " + text);
    kind_ = parts.str(1).front();
    millis_ = {std::stod(parts[2]), std::stod(parts[parts[3].matched ? 3 : 2])};
    threads = parts[4].matched ? parts.str(4) : "1";
  }

  void init(api::ConfigDataIF& config) override { self_ = config.getStage()->getSink(); }

  void handleEvent(api::EventPtr event) override {
    if (const auto* waited = api::event_cast<Waited>(event)) return passOn(waited->request);
    const auto request = std::dynamic_pointer_cast<Request>(event);
    if (coDel_.drops(request->sentAt)) return handleExpired(request);
    const double scale = exponential_ ? draw() : 1;
    const Nanos work(static_cast<Nanos::rep>(1e6 * scale * millis_.at(path_.changed_ ? 1 : 0)));
    if (kind_ == 't')
      return static_cast<void>(timer_.registerEvent(work, api::makeEvent<Waited>(request), self_));
    kind_ == 'c' ? compute(work) : sleepUntil(Clock::now() + work);
    passOn(request);
  }

  void handleExpired(api::EventPtr event) override {
    const auto* waited = api::event_cast<Waited>(event);
    Request& request = waited != nullptr ? *waited->request : *api::event_cast<Request>(event);
    if (!request.isDropped.exchange(true)) --path_.unfinished_;
  }

  std::string threads;

 private:
  struct Waited final : api::QueueElementIF {
    explicit Waited(std::shared_ptr<Request> given) : request(std::move(given)) {}
    const std::shared_ptr<Request> request;
  };

  double draw() {
    const std::lock_guard lock(mutex_);
    return std::exponential_distribution()(random_);
  }

  void passOn(const std::shared_ptr<Request>& request) {
    if (--request->branches == 0 && !path_.send(level_ + 1, request)) handleExpired(request);
  }

  Path& path_;
  const std::size_t level_;
  const bool exponential_;
  CoDel coDel_;
  std::mutex mutex_;
  std::mt19937_64 random_{level_};
  char kind_ = 0;
  std::array<double, 2> millis_{};
  api::SinkPtr self_;
  core::ssTimer timer_;
};

Path::Path(api::ManagerIF& manager, const Options& options, Service::Reply reply)
    : reply_(std::move(reply)),
      limit_(static_cast<int>(options.number("limit", INT_MAX))),
      classless_(options.number("classless") != 0) {
  compute({});  // it calibrates itself at the first call
  for (const std::string& text : split(options.text("path"), "/")) {
    Level level{.sinks = {}, .forks = text.contains('&')};
    for (const std::string& stepText : split(text, "&|")) {
      const auto step = std::make_shared<Step>(*this, levels_.size(), stepText, options);
      std::vector<std::string> settings = split(levels_.empty() ? options.text("door") : "", ",");
      settings.push_back("threadPool.initialThreads=" + step->threads);
      if (options.number("codel") > 0) settings.emplace_back("queueCapacity=-1");
      level.sinks.push_back(manager.createStage("step", step, settings)->getSink());
    }
    levels_.push_back(std::move(level));
  }
}

bool Path::offer(const std::shared_ptr<Request>& request) {
  if (unfinished_ >= limit_) return false;
  request->hidesClass = classless_;
  ++unfinished_;
  if (send(0, request)) return true;
  --unfinished_;
  return false;
}

bool Path::send(std::size_t level, const std::shared_ptr<Request>& request) {
  if (level == levels_.size()) {
    reply_(request, *request);
    --unfinished_;
    return true;
  }
  const auto& [sinks, forks] = levels_[level];
  request->sentAt = Clock::now();
  request->branches = forks ? static_cast<int>(sinks.size()) : 1;
  if (!forks) return sinks[request->requestClass % sinks.size()]->enqueue_lossy(request);
  return std::ranges::all_of(sinks, [&](const api::SinkPtr& sink) { return sink->enqueue_lossy(request); });
}

}  // namespace bench
