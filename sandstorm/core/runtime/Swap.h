// Replacing a stage's handler, all within one StageHold:
//
//  attempt  1. Wait for the old handler's calls to end, at a time when no timer has a function of its to
//  call.
//           2. Its saveState(), and then the new handler's constructor, `init` and restoreState().
//  commit   3. Dismiss the old one. To undo the attempt, dismiss the new one instead.
//
// Until step 3 nothing of the old handler's is ended, and the new one is given no event.
#pragma once

#include <sandstorm/core/loader/PluginLibrary.h>
#include <sandstorm/core/observe/Profiler.h>
#include <sandstorm/core/runtime/ServiceTable.h>
#include <sandstorm/core/runtime/SignalMgr.h>
#include <sandstorm/core/stage/StageHold.h>

namespace seda::sandstorm::core {

class Swap final : public Change {
 public:
  struct Parts {
    std::shared_ptr<Stage> stage;
    const PluginLibrary& library;
    std::string className;
    Tenure tenure;  ///< For the new handler.
    std::function<StageHold::Patience()> patience;
    std::function<void()> onCommit;
    SignalMgr& signals;
    Profiler& profiler;
    ServiceTable& services;
  };

  /// Throws if the build lacks the class, or the old handler is lent.
  explicit Swap(Parts parts);
  Swap(const Swap&) = delete;
  Swap& operator=(const Swap&) = delete;
  ~Swap() override;

  void attempt() override;
  Nanos commit() override;

 private:
  /// A handler, and what the stage's queue has for as long as that is the stage's.
  struct Tenant {
    api::HandlerPtr handler;
    Tenure tenure;
    api::PredicatePtr predicate{};
    bool predicateIsOwn = false;
    std::shared_ptr<api::BatchSorterIF> sorter{};
    bool sorterIsOwn = false;
    bool isInitialised = false;
  };

  void requireUnlent() const;
  bool tryToHold(const StageHold::Patience& patience);
  void startNext();
  void greetNext();
  void dropWaiting(const EnvelopeBuffer::Choice& isChosen);
  void noteAttachments(Tenant& tenant) const;
  void attach(const Tenant& tenant);
  void dismiss(Tenant& leaving, const Tenant& staying) noexcept;

  template <class Call>
  auto call(const char* name, StageScope::Step step, Call action);

  const Parts parts_;
  Stage& stage_ = *parts_.stage;
  const api::detail::ClassDescriptor& class_;
  std::optional<StageHold> hold_;
  std::optional<ExclusionGroup::Visit> visit_;
  Tenant last_;
  Tenant next_;
  std::string state_;
  bool isOnTrial_ = false;  ///< The new handler is in the stage, and may have to leave.
};

}  // namespace seda::sandstorm::core
