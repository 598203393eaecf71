#include <sandstorm/core/stage/Expiry.h>

namespace seda::sandstorm::core {

class Expiry::Probe final : public Request {
 public:
  Probe(RequestRef parent, DeadlineMargin& margin, std::weak_ptr<void> owner, TimePoint now)
      : Request(std::move(parent)), margin_(margin), owner_(std::move(owner)), began_(now) {}

  ~Probe() override {
    const auto alive = owner_.lock();
    if (!alive || isCancelled()) return;
    const TimePoint now = Clock::now();
    margin_.finished(now, now - began_, facts.deadline - began_, facts.budget,
                     hasMissed() || now > facts.deadline);
  }

 private:
  DeadlineMargin& margin_;
  const std::weak_ptr<void> owner_;
  const TimePoint began_;
};

bool Expiry::hasExpired(const api::QueueElementIF& event, EventContext& context, bool othersWait,
                        const std::weak_ptr<void>& owner) {
  if (!context.mayExpire(event)) return false;
  Request& request = *context.request;
  const TimePoint now = Clock::now();
  const Nanos left = request.facts.deadline - now;
  if (request.isExpired(now) ||
      (othersWait && margin_.isHopeless(now, request.facts.deadline, request.facts.budget))) {
    if (!request.isCancelled()) margin_.expired(now);
    request.noteMiss();
    return true;
  }
  // A request that goes round in a circle needs no more than a few.
  if (left < margin_.edge(request.facts.budget) && request.facts.probes < kMostProbes) {
    context.request = Request::make<Probe>(std::move(context.request), margin_, owner, now);
    ++context.request->facts.probes;
  }
  return false;
}

}  // namespace seda::sandstorm::core
