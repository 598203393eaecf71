#include <sandstorm/core/request/Request.h>

#include <vector>

namespace seda::sandstorm::core {
namespace {

/// Batch handlers in a circle would otherwise keep every request that they have ever seen.
constexpr std::uint8_t kMostJoins = 8;

class TraceOwner final : public Request {
 public:
  TraceOwner(RequestRef parent, TraceContext trace) : Request(std::move(parent)), trace_(std::move(trace)) {
    facts.trace = &trace_;
    facts.span = trace_.parent;
  }

 private:
  const TraceContext trace_;
};

}  // namespace

/// It is as lenient as the most lenient of its members, since it serves that one too.
class Request::Joint final : public Request {
 public:
  explicit Joint(std::span<Request* const> requests) : Request(nullptr) {
    facts.deadline = {};
    members_.reserve(requests.size());
    for (Request* request : requests) {
      if (request == nullptr) {
        facts.deadline = kNever;
        facts.budget = Nanos::max();
      } else if (members_.empty() || members_.back() != request) {
        add(*request);
      }
    }
  }

 private:
  void add(Request& member) {
    const Facts& theirs = member.facts;
    if (theirs.deadline > facts.deadline) {
      facts.deadline = theirs.deadline;
      facts.budget = theirs.budget;
    }
    facts.requestClass = std::max(facts.requestClass, theirs.requestClass);
    facts.target = std::min(facts.target, theirs.target);
    if (theirs.joins >= kMostJoins) return;
    members_.emplace_back(&member);
    facts.joins = std::max<std::uint8_t>(facts.joins, theirs.joins + 1);
    if (facts.recording == nullptr && (theirs.recording != nullptr || facts.trace == nullptr)) {
      facts.trace = theirs.trace;
      facts.recording = theirs.recording;
      facts.span = theirs.span;
    }
    for (const Request* node = &member; node != nullptr; node = node->parent_) {
      for (const void* queue : node->places()) {
        if (std::ranges::find(places_, queue) == places_.end()) places_.push_back(queue);
      }
    }
  }

  [[nodiscard]] std::span<const void* const> places() const override { return places_; }
  [[nodiscard]] std::span<const RequestRef> members() const override { return members_; }

  std::vector<RequestRef> members_;
  std::vector<const void*> places_;
};

RequestRef Request::join(std::span<Request* const> requests) {
  if (std::ranges::adjacent_find(requests, std::not_equal_to()) != requests.end())
    return make<Joint>(requests);
  return requests.empty() ? nullptr : requests.front();
}

RequestRef Request::tighten(RequestRef request, TimePoint now, Nanos budget) {
  if (request && request->facts.deadline <= now + budget) return request;
  RequestRef child = make(std::move(request));
  child->facts.deadline = now + budget;
  child->facts.budget = budget;
  return child;
}

RequestRef Request::withTrace(RequestRef request, TraceContext trace) {
  return make<TraceOwner>(std::move(request), std::move(trace));
}

RequestRef Request::loosened() const {
  RequestRef copy = facts.trace != nullptr ? withTrace(nullptr, *facts.trace) : make(nullptr);
  const TraceContext* trace = copy->facts.trace;
  copy->facts = facts;
  copy->facts.trace = trace;
  copy->facts.recording = nullptr;
  copy->facts.joins = 0;
  return copy;
}

bool Request::hasPlaceIn(const void* queue) const {
  for (const Request* node = this; node != nullptr; node = node->parent_) {
    if (const auto queues = node->places(); std::ranges::find(queues, queue) != queues.end()) return true;
  }
  return false;
}

const void* Request::lastPlace() const {
  const Request* node = this;
  while (node != nullptr && node->places().empty()) node = node->parent_;
  return node != nullptr ? node->places().front() : nullptr;
}

void Request::noteMiss(const Facts& missed) {
  for (Request* node = this; node != nullptr && !node->hasMissed(); node = node->parent_) {
    if (missed.deadline < node->facts.deadline && missed.budget < node->facts.target) return;
    node->missed_.store(true, std::memory_order_relaxed);
    for (const RequestRef& member : node->members()) member->noteMiss(missed);
  }
}

void Request::destroy() noexcept {
  for (Request* node = this; node != nullptr;) {
    Request* const parent = node->parent_;
    delete node;
    node = parent != nullptr && parent->letGo() ? parent : nullptr;
  }
}

}  // namespace seda::sandstorm::core
