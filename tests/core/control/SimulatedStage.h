// A stage under response-time control, on a simulated clock. Times are in seconds.
#pragma once

#include <sandstorm/core/control/AdmissionControl.h>

#include <cmath>
#include <deque>
#include <map>
#include <numeric>
#include <random>

namespace test {

using namespace seda::sandstorm::core;

inline TimePoint at(double seconds) { return TimePoint() + fromMillis(1e6 + 1000 * seconds); }

class SimulatedStage {
 public:
  struct Handler {
    double service = 0;
    bool exponential = false;
    int threads = 1;
  };

  /// Of the requests that arrived during one call of offer().
  struct Tally {
    double offered = 0;
    double refused = 0;
    double p90 = 0;
    double lastRefusal = 0;  ///< From the start of the call.

    [[nodiscard]] double refusedShare() const { return refused / offered; }
  };

  struct Result {
    std::vector<Tally> byClass;
    double goodput = 0;  ///< The share of the threads' time that was used.
    int mostOutstanding = 0;

    [[nodiscard]] const Tally& top() const { return byClass.back(); }
  };

  SimulatedStage(AdmissionControl::Settings settings, Handler given, unsigned seed = 1)
      : handler(given), control(std::move(settings)), random_(seed) {}

  /// Poisson arrivals for `span`. Each class's load is a multiple of the stage's capacity.
  Result offer(const std::vector<double>& loads, double span) {
    const double began = now_;
    const double rate = std::accumulate(loads.begin(), loads.end(), 0.0) * handler.threads / handler.service;
    std::discrete_distribution<int> someClass(loads.begin(), loads.end());
    Result result{.byClass = std::vector<Tally>(loads.size())};
    responses_.assign(loads.size(), {});
    work_ = 0;
    for (double next = began + pause(rate); next < began + span; next += pause(rate)) {
      advanceTo(next);
      const int requestClass = someClass(random_);
      Tally& tally = result.byClass[requestClass];
      ++tally.offered;
      if (control.admit(at(now_), requestClass, 1)) {
        waiting_.push_back({now_, requestClass});
        startWork();
      } else {
        ++tally.refused;
        tally.lastRefusal = now_ - began;
      }
      result.mostOutstanding = std::max(result.mostOutstanding, control.load().outstanding);
    }
    advanceTo(began + span);
    for (std::size_t i = 0; i < loads.size(); ++i)
      result.byClass[i].p90 = responses_[i].empty() ? NAN : ninetiethPercentile(responses_[i]);
    result.goodput = work_ / span / handler.threads;
    return result;
  }

  [[nodiscard]] TimePoint now() const { return at(now_); }
  void rest(double span) { advanceTo(now_ + span); }

  Handler handler;
  AdmissionControl control;

 private:
  struct Request {
    double arrival;
    int requestClass;
    double service = 0;
  };

  double pause(double rate) { return std::exponential_distribution(rate)(random_); }

  void startWork() {
    for (; !waiting_.empty() && std::ssize(running_) < handler.threads; waiting_.pop_front()) {
      Request& request = waiting_.front();
      request.service = handler.exponential ? pause(1 / handler.service) : handler.service;
      control.workBegan();
      running_.emplace(now_ + request.service, request);
    }
  }

  void advanceTo(double time) {
    while (!running_.empty() && running_.begin()->first <= time) {
      const auto [end, request] = *running_.begin();
      running_.erase(running_.begin());
      now_ = end;
      work_ += request.service;
      responses_.at(request.requestClass).push_back(now_ - request.arrival);
      control.completed(at(now_), {.admittedAt = at(request.arrival),
                                   .response = now_ - request.arrival,
                                   .service = request.service,
                                   .requestClass = request.requestClass});
      control.workEnded();
      startWork();
    }
    now_ = time;
  }

  std::mt19937 random_;
  double now_ = 0;
  double work_ = 0;
  std::deque<Request> waiting_;
  std::multimap<double, Request> running_;  ///< By when each ends.
  std::vector<std::vector<double>> responses_;
};

}  // namespace test
