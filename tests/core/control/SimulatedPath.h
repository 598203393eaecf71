// Stages behind a door with path control, on a simulated clock. Times are in seconds.
#pragma once

#include <sandstorm/core/control/PathControl.h>

#include <queue>

#include "SimulatedStage.h"

namespace test {

class SimulatedPath {
 public:
  static constexpr int kTimer = 1'000'000;  ///< As a number of threads.

  struct Step {
    double service = 0;
    int threads = 1;
    bool exponential = false;
  };

  /// Of one class in one call of offer().
  struct Tally {
    double offered = 0;
    double refused = 0;
    double p90 = 0;     ///< Of those that were admitted in it, and have ended in it.
    double inTime = 0;  ///< Answers a second.
  };

  /// `routes` lists each class's steps. Without any, there is one class, which takes all in order.
  SimulatedPath(const AdmissionControl::Settings& settings, std::vector<Step> given,
                std::vector<std::vector<int>> routes = {}, unsigned seed = 1)
      : steps(std::move(given)),
        control(settings, at(0)),
        routes_(std::move(routes)),
        queues_(steps.size()),
        random_(seed) {
    if (!routes_.empty()) return;
    std::vector<int>& only = routes_.emplace_back(steps.size());
    std::iota(only.begin(), only.end(), 0);
  }

  /// Poisson arrivals for `span`, at each class's rate a second.
  std::vector<Tally> offer(const std::vector<double>& rates, double span) {
    began_ = now_;
    const double rate = std::accumulate(rates.begin(), rates.end(), 0.0);
    std::discrete_distribution<int> someClass(rates.begin(), rates.end());
    tallies_.assign(rates.size(), {});
    responses_.assign(rates.size(), {});
    for (double next = now_ + draw(1 / rate); next < began_ + span; next += draw(1 / rate)) {
      advanceTo(next);
      const int requestClass = someClass(random_);
      const auto entry = control.admit(at(now_), requestClass, 1);
      ++tallies_[requestClass].offered;
      entry ? enter({*entry, now_}) : void(++tallies_[requestClass].refused);
    }
    advanceTo(began_ + span);
    for (std::size_t i = 0; i < rates.size(); ++i) {
      tallies_[i].p90 = responses_[i].empty() ? NAN : ninetiethPercentile(responses_[i]);
      tallies_[i].inTime /= span;
    }
    return tallies_;
  }

  [[nodiscard]] TimePoint now() const { return at(now_); }

  std::vector<Step> steps;
  PathControl control;

 private:
  struct Job {
    PathControl::Entry entry;
    double arrival;
    std::size_t done = 0;  ///< Steps of its route.
  };

  struct Queue {
    std::queue<Job> waiting;
    int running = 0;
  };

  double draw(double mean) { return std::exponential_distribution(1 / mean)(random_); }
  [[nodiscard]] int stepOf(const Job& job) const { return routes_[job.entry.requestClass][job.done]; }

  void enter(const Job& job) {
    const int requestClass = job.entry.requestClass;
    if (job.done < routes_[requestClass].size()) {
      queues_[stepOf(job)].waiting.push(job);
      return startWork(stepOf(job));
    }
    control.finished(at(now_), job.entry, job.entry.admittedAt);
    if (job.arrival >= began_) responses_[requestClass].push_back(now_ - job.arrival);
    if (now_ - job.arrival <= control.target(requestClass)) ++tallies_[requestClass].inTime;
  }

  void startWork(int index) {
    const Step& step = steps[index];
    for (Queue& queue = queues_[index]; !queue.waiting.empty() && queue.running < step.threads;
         ++queue.running) {
      running_.emplace(now_ + (step.exponential ? draw(step.service) : step.service), queue.waiting.front());
      queue.waiting.pop();
    }
  }

  void advanceTo(double time) {
    while (!running_.empty() && running_.begin()->first <= time) {
      auto ended = running_.extract(running_.begin());
      now_ = ended.key();
      const int index = stepOf(ended.mapped());
      --queues_[index].running;
      startWork(index);
      ++ended.mapped().done;
      enter(ended.mapped());
    }
    now_ = time;
  }

  std::vector<std::vector<int>> routes_;
  std::vector<Queue> queues_;
  std::multimap<double, Job> running_;  ///< By when each ends.
  std::mt19937 random_;
  double now_ = 0;
  double began_ = 0;
  std::vector<Tally> tallies_;
  std::vector<std::vector<double>> responses_;
};

}  // namespace test
