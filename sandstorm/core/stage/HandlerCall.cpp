#include <sandstorm/core/stage/HandlerCall.h>

namespace seda::sandstorm::core {

RequestRef HandlerCall::noteRequests(Envelopes envelopes) {
  boost::container::small_vector<Request*, 1> requests;
  members_.reserve(envelopes.size());
  for (std::size_t i = 0; i < envelopes.size(); ++i) {
    requests.push_back(i < contexts.size() ? contexts[i].request.get() : nullptr);
    members_.push_back({envelopes.events[i].get(), requests.back(), envelopes.events[i]});
  }
  first_ = members_.front().address;
  std::ranges::sort(members_, {}, &Member::address);
  return Request::join({requests.data(), requests.size()});
}

std::optional<Request*> HandlerCall::requestOf(const api::QueueElementIF& event) const {
  const auto found = std::ranges::lower_bound(members_, &event, {}, &Member::address);
  if (found == members_.end() || found->address != &event || found->life.expired()) return std::nullopt;
  return found->request;
}

void HandlerCall::notePassedOn(const api::QueueElementIF& sent) const {
  if (&sent != first_) return;
  hasPassedOn_ = true;
  if (passedOn_) *passedOn_ = true;
}

std::shared_ptr<const std::atomic<bool>> HandlerCall::passedOn() const {
  if (!passedOn_) passedOn_ = std::make_shared<std::atomic<bool>>(hasPassedOn_);
  return passedOn_;
}

}  // namespace seda::sandstorm::core
