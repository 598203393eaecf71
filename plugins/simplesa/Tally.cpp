#include "Tally.h"

#include <algorithm>
#include <iomanip>
#include <numeric>

namespace seda::sandstorm::simplesa {
namespace {

double share(std::size_t part, std::size_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace

Tally::Tally(std::vector<double> deadlines)
    : deadlines_(std::move(deadlines)), classes_(std::max<std::size_t>(1, deadlines_.size())) {}

void Tally::add(const Message& message) {
  Class& counts = classes_.at(message.requestClass);
  if (message.status == Message::Status::Served)
    counts.served.push_back(std::chrono::duration<double, std::milli>(message.age()).count());
  counts.refused += message.status == Message::Status::Refused ? 1 : 0;
  counts.failed += message.status == Message::Status::Failed ? 1 : 0;
  ++count_;
  ended_ = core::ssTimer::now();
}

void Tally::print(std::ostream& out, const std::string& title) {
  std::size_t refused = 0;
  std::size_t failed = 0;
  for (const Class& counts : classes_) {
    refused += counts.refused;
    failed += counts.failed;
  }
  const double seconds = std::chrono::duration<double>(ended_ - began_).count();
  const auto perSecond = [&](std::size_t messages) {
    return seconds > 0 ? static_cast<double>(messages) / seconds : 0;
  };

  std::ostringstream text;
  text << std::fixed << std::setprecision(3) << title << ": " << count_ << " messages in " << 1000 * seconds
       << " msec\n"
       << "Overall rate: " << perSecond(count_) << " msgs/sec, of which "
       << perSecond(count_ - refused - failed) << " served\n"
       << refused << " rejected, fraction " << share(refused, count_) << '\n';
  if (failed > 0) text << failed << " failed\n";

  for (std::size_t number = 0; number < classes_.size(); ++number) {
    std::vector<double>& times = classes_[number].served;
    std::ranges::sort(times);
    text << "RT" << (deadlines_.empty() ? "" : std::to_string(number)) << ":";
    if (times.empty()) {
      text << " none served";
    } else {
      text << " avg " << std::reduce(times.begin(), times.end()) / static_cast<double>(times.size())
           << " max " << times.back() << " 90th " << times[(9 * times.size() + 9) / 10 - 1];
    }
    if (!deadlines_.empty()) {
      const Class& counts = classes_[number];
      const auto late =
          static_cast<std::size_t>(times.end() - std::ranges::upper_bound(times, deadlines_[number]));
      text << " frac_rejected " << share(counts.refused, times.size() + counts.refused + counts.failed)
           << " frac_timedout " << share(late, times.size());
    }
    text << '\n';
  }
  out << text.str() << '\n' << std::flush;
}

}  // namespace seda::sandstorm::simplesa
