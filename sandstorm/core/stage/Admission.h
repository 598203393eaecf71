#pragma once

#include <sandstorm/api/EnqueuePredicateIF.h>
#include <sandstorm/core/queue/Envelopes.h>

#include <functional>
#include <mutex>

namespace seda::sandstorm::core {

enum class Verdict { Admitted, Full, Vetoed, Closed };

/// The admission control that a stage's config asks for. It has the last word, after the threshold and the
/// application's predicate.
class AdmissionGate {
 public:
  virtual ~AdmissionGate() = default;

  /// All of them or none.
  virtual bool admit(Outgoing& outgoing) = 0;

  /// Admitted events did not go in after all.
  virtual void refund(api::EventBatch events) noexcept = 0;
};

/// Asks a queue's predicate and its gate, one sender at a time. Its mutex comes before the queue's lock, and
/// is the only one under which the application's code runs.
class Admission {
 public:
  /// What a sender has been charged so far, and by whom.
  struct Charge {
    api::PredicatePtr predicate;
    std::size_t events = 0;
    bool passedGate = false;
  };

  /// It needs lock().
  void setGate(AdmissionGate& gate) { gate_ = &gate; }

  [[nodiscard]] api::PredicatePtr predicate() const;

  /// Calls `commit` under the mutex, with whether anyone would then have to be asked. If that returns false,
  /// no predicate is kept.
  void setPredicate(api::PredicatePtr predicate, const std::function<bool(bool asks)>& commit);

  /// Calls `reserveOne` for each event that the predicate accepts, so that one which reads size() sees the
  /// batch grow. Whatever the outcome, an exception too, `charge` says what there is to refund.
  template <class Reserve>
  Verdict ask(Outgoing& outgoing, Charge& charge, Reserve reserveOne) {
    charge.predicate = predicate_;
    for (const api::EventPtr& event : outgoing.events()) {
      if (charge.predicate && !charge.predicate->accept(*event)) return Verdict::Vetoed;
      ++charge.events;
      if (const Verdict verdict = reserveOne(); verdict != Verdict::Admitted) return verdict;
    }
    charge.passedGate = gate_ == nullptr || gate_->admit(outgoing);
    return charge.passedGate ? Verdict::Admitted : Verdict::Vetoed;
  }

  /// To the predicate that admitted them, even if another has replaced it.
  void refund(api::EventBatch events, const Charge& charge) noexcept;

  /// Hold it from before ask() until a refusal has been undone, so that no other sender sees the room as
  /// taken.
  [[nodiscard]] std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(mutex_); }

 private:
  mutable std::recursive_mutex mutex_;
  api::PredicatePtr predicate_;
  AdmissionGate* gate_ = nullptr;
};

}  // namespace seda::sandstorm::core
