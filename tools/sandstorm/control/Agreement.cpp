#include "control/Agreement.h"

#include <format>

namespace seda::sandstorm::runner {
namespace {

using core::RealClock;

constexpr core::Millis kPatienceAtRollCall{5000};

}  // namespace

Agreement::Agreement(Deployment& deployment)
    : all_(deployment.enlist()),
      startTimeout_(deployment.timeout("global.workers.startTimeout")),
      swapTimeout_(deployment.timeout("global.control.swapTimeout")) {
  // A worker that is frozen, as under a debugger, is found before there is anything that it would have to
  // undo.
  require(all_, {{"step", "abort"}}, kPatienceAtRollCall);
}

Agreement::~Agreement() {
  if (!isCommitted_) conclude("abort");
}

nlohmann::json Agreement::require(Some asked, const nlohmann::json& step, core::Nanos patience) {
  const core::TimePoint deadline = RealClock::now() + patience;
  for (const auto& each : asked) each->tell(step);
  std::optional<nlohmann::json> answer = nlohmann::json::object();
  for (const auto& each : asked) {
    answer = each->awaitAnswer(deadline);
    if (!answer)
      throw std::runtime_error(
          std::format("{} has not answered within {:.0f} ms", each->name(), core::toMillis(patience)));
    if (answer->contains("error"))
      throw std::runtime_error((each->name().empty() ? "" : each->name() + ": ") +
                               answer->value("error", ""));
  }
  return *answer;
}

nlohmann::json Agreement::attempt(nlohmann::json step) {
  const Some first = Some(all_).first(1);
  const Some others = Some(all_).subspan(1);
  step.update(require(first, step, startTimeout_));
  require(others, step, startTimeout_);

  const core::TimePoint start = RealClock::now();
  require(first, {{"step", "attempt"}}, swapTimeout_ + startTimeout_);
  // The first is paused meanwhile, so the others get only about as long as they can need.
  require(others, {{"step", "attempt"}}, 2 * (swapTimeout_ + (RealClock::now() - start)));
  return step;
}

double Agreement::commit() {
  isCommitted_ = true;
  return conclude("commit");
}

/// One that dies now is replaced by one that is as the others are.
double Agreement::conclude(const char* step) noexcept {
  const core::TimePoint deadline = RealClock::now() + startTimeout_;
  for (const auto& each : all_) each->tell({{"step", step}});
  double longest = 0;
  for (const auto& each : all_) {
    const std::optional<nlohmann::json> answer = each->awaitAnswer(deadline);
    if (!answer || answer->contains("error")) each->replace();
    if (answer) longest = std::max(longest, answer->value("pause", 0.0));
  }
  return longest;
}

}  // namespace seda::sandstorm::runner
