// Poisson arrivals that do not wait for replies. Latency runs from when a request was due to be sent.
//
//   phases=SECONDS:RATE[+RATE]...,...   the rates are by request class, in events a second
//   spin= compute= sleep=               a request's work, in milliseconds; exponential=1 makes them means
//   longSleep=                          added to the requests of class 1
//   perBatch= threshold=                see Service, and queueThreshold
//   path= change=                       in place of one stage, a Path, which changes when that phase begins
//   target=                             the milliseconds within which an answer is in time
//
// A figure's name ends with its phase, and with its class if it has one: "p90 2 0".
#include <boost/algorithm/string/split.hpp>
#include <numeric>
#include <random>

#include "Path.h"

namespace bench {
namespace {

struct Phase {
  Nanos length{};
  std::vector<double> rates;

  [[nodiscard]] double rate() const { return std::accumulate(rates.begin(), rates.end(), 0.0); }
};

struct Reply {
  std::size_t phase = 0;
  int requestClass = 0;
  double millis = 0;
  double work = 0;
  Clock::time_point at;
};

Nanos fromSeconds(double span) { return Nanos(static_cast<Nanos::rep>(1e9 * span)); }

std::vector<Phase> readPhases(const std::string& text) {
  std::vector<Phase> phases;
  std::vector<std::string> items;
  for (const std::string& item : boost::split(items, text, [](char c) { return c == ','; })) {
    std::vector<std::string> parts;
    boost::split(parts, item, [](char c) { return c == ':' || c == '+'; });
    phases.push_back({fromSeconds(std::stod(parts.front())), {}});
    for (std::size_t i = 1; i < parts.size(); ++i) phases.back().rates.push_back(std::stod(parts[i]));
  }
  return phases;
}

class OpenLoop {
 public:
  explicit OpenLoop(const Arguments& arguments)
      : options_(arguments), phases_(readPhases(options_.text("phases"))) {
    double expected = 0;
    for (const Phase& phase : phases_) expected += phase.rate() * seconds(phase.length);
    replies_.resize(static_cast<std::size_t>(1.2 * expected) +
                    1000);  // now, so that it is not seen as growth
  }

  Figures run() {
    const auto reply = [this](api::EventPtr&&, const Request& request) { record(request); };
    service_ = Service::create(reply, options_.millis("perBatch"));
    core::Sandstorm sandstorm(options_.config());
    sink_ = sandstorm.getManager()
                .createStage("service", service_, {"queueThreshold=" + options_.text("threshold", "-1")})
                ->getSink();
    if (!options_.text("path").empty()) path_.emplace(sandstorm.getManager(), options_, reply);
    starts_ = {Clock::now()};
    for (const Phase& phase : phases_) starts_.push_back(starts_.back() + phase.length);
    for (std::size_t phase = 0; phase < phases_.size(); ++phase) offer(phase);
    // The slowest replies are the last, and must be counted.
    const auto deadline = Clock::now() + std::chrono::seconds(3);
    while ((path_ ? path_->unfinished() > 0 : replied_ < admitted_) && Clock::now() < deadline)
      sleepUntil(Clock::now() + std::chrono::milliseconds(5));
    service_->finish();
    sandstorm.stop();
    figures_["admitted"] = static_cast<double>(admitted_);
    figures_["unanswered"] = static_cast<double>(admitted_ - replied_);
    replies_.resize(replied_);
    for (std::size_t phase = 0; phase < phases_.size(); ++phase) summarise(phase);
    return figures_;
  }

 private:
  void record(const Request& request) {
    const auto now = Clock::now();
    replies_.at(replied_++) = {request.phase, request.requestClass, 1000 * seconds(now - request.timestamp),
                               seconds(request.spin + request.compute + request.sleep), now};
  }

  double& figure(const std::string& name, std::size_t phase, std::optional<std::size_t> requestClass = {}) {
    return figures_[name + " " + std::to_string(phase) +
                    (requestClass ? " " + std::to_string(*requestClass) : "")];
  }

  void offer(std::size_t phase) {
    if (path_ && static_cast<double>(phase) == options_.number("change", -1)) path_->change();
    const std::vector<double>& rates = phases_[phase].rates;
    std::discrete_distribution<int> someClass(rates.begin(), rates.end());
    std::exponential_distribution<double> unit;
    const auto pause = [&] { return fromSeconds(unit(random_) / std::max(phases_[phase].rate(), 1e-6)); };
    const bool exponential = options_.number("exponential") != 0;
    const std::array work = {options_.millis("spin"), options_.millis("compute"), options_.millis("sleep"),
                             options_.millis("longSleep")};
    std::vector<double> offered(rates.size());
    std::vector<double> refused(rates.size());
    double inside = 0;
    double lastRefusal = 0;
    for (auto due = starts_[phase] + pause(); due < starts_[phase + 1]; due += pause()) {
      const auto request = api::makeEvent<Request>();
      const double scale = exponential ? unit(random_) : 1;
      request->timestamp = due;
      request->phase = phase;
      request->requestClass = someClass(random_);
      request->spin = fromSeconds(scale * seconds(work[0]));
      request->compute = fromSeconds(scale * seconds(work[1]));
      request->sleep = fromSeconds(scale * seconds(work[2])) + request->requestClass * work[3];
      sleepUntil(due);
      inside += service_->inside();
      ++offered[request->requestClass];
      if (path_ ? path_->offer(request) : sink_->enqueue_lossy(request)) {
        ++admitted_;
      } else {
        ++refused[request->requestClass];
        lastRefusal = seconds(due - starts_[phase]);
      }
    }
    sleepUntil(starts_[phase + 1]);
    for (std::size_t i = 0; i < rates.size(); ++i)
      figure("refused", phase, i) = refused[i] / std::max(offered[i], 1.0);
    figure("inside", phase) = inside / std::max(std::accumulate(offered.begin(), offered.end(), 0.0), 1.0);
    figure("lastRefusal", phase) = lastRefusal;
    figure("queue", phase) = sink_->size();
    figure("kb", phase) = processStatus("VmRSS");
    figure("threads", phase) = processStatus("Threads");
  }

  /// Latencies belong to the phase in which a request was due, and throughput to that in which it was done.
  void summarise(std::size_t phase) {
    std::vector<std::vector<double>> latencies(phases_[phase].rates.size());
    double done = 0;
    double work = 0;
    std::vector<double> inTime(latencies.size());
    const double target = options_.number("target");
    for (const Reply& reply : replies_) {
      if (reply.phase == phase) latencies[reply.requestClass].push_back(reply.millis);
      if (reply.at < starts_[phase] || reply.at >= starts_[phase + 1]) continue;
      ++done;
      work += reply.work;
      if (reply.millis <= target) ++inTime.at(reply.requestClass);
    }
    figure("throughput", phase) = done / seconds(phases_[phase].length);
    figure("goodput", phase) = work / seconds(phases_[phase].length);
    for (std::size_t i = 0; i < latencies.size(); ++i) {
      figure("inTime", phase, i) = inTime[i] / seconds(phases_[phase].length);
      if (latencies[i].empty()) continue;
      figure("p90", phase, i) = percentile(latencies[i], 0.9);
      figure("p99", phase, i) = percentile(latencies[i], 0.99);
    }
  }

  const Options options_;
  const std::vector<Phase> phases_;
  std::vector<Clock::time_point> starts_;
  std::mt19937_64 random_{1};
  std::shared_ptr<Service> service_;
  api::SinkPtr sink_;
  std::optional<Path> path_;
  std::vector<Reply> replies_;
  std::size_t admitted_ = 0;
  std::atomic<std::size_t> replied_{0};
  Figures figures_;
};

const Offer kOpenLoop("open", [](const Arguments& arguments) { return OpenLoop(arguments).run(); });

}  // namespace
}  // namespace bench
