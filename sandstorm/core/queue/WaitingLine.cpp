// The one way to wait for room: for stages, threads, timers, sockets, files and plugins alike.
#include <sandstorm/core/base/Clock.h>
#include <sandstorm/core/queue/WaitingLine.h>

namespace seda::sandstorm::core {

namespace {

// The first asker waits for an eighth of the time that it has waited so far, within these bounds.
constexpr std::chrono::microseconds kShortestRetry{100};
constexpr Millis kLongestRetry{8};

constexpr Millis kShortestRound{20};
constexpr Millis kRoundPerAsker{1};

constexpr std::size_t kCrowd = 128;
constexpr std::uint64_t kEventsPerThread = 16;
constexpr std::uint64_t kEventsPerGroup = 64;

/// Only a thread's request is sure to exist still. A source finds out by trying.
bool mayPassAsReply(const Waiter& waiter, const Mailbox& mailbox) {
  if (waiter.kind == Waiter::Kind::Thread) return mailbox.admitsReply(waiter.envelope.contexts.front());
  return waiter.kind == Waiter::Kind::Source && mailbox.size() < waiter.limit;
}

}  // namespace

TimePoint WaitingLine::join(const WaiterPtr& waiter, Waiter::Kind kind, const Mailbox& mailbox,
                            Woken& woken) {
  using enum Waiter::Kind;
  if (waiter->kind != kind) leave(*waiter, woken);
  waiter->kind = kind;
  const Waiter::State state = waiter->state();
  if (state == Waiter::State::Outside || (state == Waiter::State::Trying && kind != Asker))
    waiter->position_ = mailbox.accepted();
  if (kind == Asker) {
    waiter->heedsCapacity &= mailbox.departures() < waiter->position_;
    return ask(waiter, woken);
  }
  if (state == Waiter::State::Waiting || state == Waiter::State::Served) return kNever;

  if (kind == PausedStage) waiter->pausedAt_ = mailbox.progress();
  const bool again = state == Waiter::State::Trying;
  waiter->list_ = &line_;
  waiter->place_ = line_.insert(again ? line_.begin() : line_.end(), waiter);
  waiter->state_ = Waiter::State::Waiting;
  trying_ -= again ? 1 : 0;
  threads_ += kind == Thread ? 1 : 0;
  sources_ += kind == Source ? 1 : 0;
  return kNever;
}

TimePoint WaitingLine::ask(const WaiterPtr& waiter, Woken& woken) {
  const TimePoint now = Clock::now();
  if (waiter->state() == Waiter::State::Outside) {
    waiter->list_ = &askers_;
    waiter->place_ = askers_.insert(askers_.end(), waiter);
    waiter->since_ = kNever;
  }
  const bool wasPrompted = waiter->state_.exchange(Waiter::State::Waiting) == Waiter::State::Trying;
  if (waiter->place_ != askers_.begin()) {
    if (wasPrompted) prompt(std::next(waiter->place_), woken);
    return kNever;
  }

  const Nanos round = std::max<Nanos>(kShortestRound, std::ssize(askers_) * kRoundPerAsker);
  if (waiter->since_ == kNever) {
    waiter->since_ = now;
    nextRound_ = now + round;
  } else if (now >= nextRound_) {
    nextRound_ = now + round;
    prompt(std::next(waiter->place_), woken);
  }
  return now + std::clamp<Nanos>((now - waiter->since_) / 8, kShortestRetry, kLongestRetry);
}

void WaitingLine::prompt(List::iterator asker, Woken& woken) {
  if (asker != askers_.end() && (*asker)->state_.exchange(Waiter::State::Trying) == Waiter::State::Waiting)
    woken.push_back(*asker);
}

void WaitingLine::promptAskers(Woken& woken) { prompt(askers_.begin(), woken); }

void WaitingLine::leave(Waiter& waiter, Woken& woken) {
  const Waiter::State state = waiter.state();
  if (state == Waiter::State::Outside || state == Waiter::State::Served) return;
  if (waiter.kind == Waiter::Kind::Asker) {
    if (state == Waiter::State::Trying || waiter.place_ == askers_.begin())
      prompt(std::next(waiter.place_), woken);
  } else if (state == Waiter::State::Trying) {
    --trying_;
    waiter.state_ = Waiter::State::Outside;
    return;
  }
  remove(waiter, Waiter::State::Outside);
}

WaiterPtr WaitingLine::remove(Waiter& waiter, Waiter::State state) {
  WaiterPtr removed = std::move(*waiter.place_);
  waiter.list_->erase(waiter.place_);
  threads_ -= waiter.kind == Waiter::Kind::Thread ? 1 : 0;
  sources_ -= waiter.kind == Waiter::Kind::Source ? 1 : 0;
  placeHolders_ -= std::exchange(waiter.holdsPlace_, false) ? 1 : 0;
  waiter.state_ = state;
  return removed;
}

/// Returns whether the waiter has left the line.
bool WaitingLine::serveOne(Waiter& waiter, Mailbox& mailbox, bool stalled, Woken& woken) {
  const bool itsTurn = mailbox.departures() >= waiter.position_;
  if (waiter.kind == Waiter::Kind::Thread) {
    if (mailbox.roomBelowThreshold() <= promised(mailbox) ||
        (waiter.heedsCapacity && !itsTurn && !mailbox.isBelowCapacity()))
      return false;
    letIn(waiter, mailbox, woken);
    return true;
  }
  const bool fits = itsTurn || mailbox.roomToResume(waiter.limit) > resumed_ + trying_;
  if (waiter.kind == Waiter::Kind::PausedStage) return servePause(waiter, mailbox, fits, stalled, woken);
  const bool letThrough = waiter.outlastsStalls && mailbox.hasStretchedRoom();
  // A source's own limit is strict.
  if (!(fits || letThrough) || mailbox.roomBelowThreshold() <= trying_ ||
      mailbox.size() + trying_ >= waiter.limit)
    return false;
  letIn(waiter, mailbox, woken);
  return true;
}

/// For a thread or a source.
void WaitingLine::letIn(Waiter& waiter, Mailbox& mailbox, Woken& woken) {
  if (waiter.kind == Waiter::Kind::Source) {
    ++trying_;
    return woken.push_back(remove(waiter, Waiter::State::Trying));
  }
  mailbox.reserve(1);
  mailbox.fill(waiter.envelope, waiter.sender);
  woken.push_back(remove(waiter, Waiter::State::Served));
}

bool WaitingLine::servePause(Waiter& stage, Mailbox& mailbox, bool fits, bool stalled, Woken& woken) {
  if (!stage.isOver()) {
    const bool letThrough = stalled && !mailbox.isOverCapacity();
    if (!letThrough && (!fits || waitsForNextWake(stage, mailbox))) return false;
    if (resumed_++ == 0) mailbox.pauseEnded(stage.pausedAt_);
  }
  woken.push_back(remove(stage, Waiter::State::Outside));
  return true;
}

void WaitingLine::serve(Mailbox& mailbox, Woken& woken) {
  if (departures_ != mailbox.departures()) {
    departures_ = mailbox.departures();
    resumed_ = 0;
    promptAskers(woken);
  }
  while (!passed_.empty() && serveOne(*passed_.front(), mailbox, false, woken)) {
  }
  while (!line_.empty()) {
    Waiter& first = *line_.front();
    if (serveOne(first, mailbox, false, woken)) continue;
    if (first.kind != Waiter::Kind::Source || mailbox.departures() < first.position_) break;
    pass(first);
  }
}

void WaitingLine::pass(Waiter& source) {
  const auto before = std::find_if(passed_.rbegin(), passed_.rend(),
                                   [&](const WaiterPtr& each) { return each->limit >= source.limit; });
  passed_.splice(before.base(), line_, source.place_);
  source.list_ = &passed_;
}

/// In a crowd, each stage would send one event and be paused again, and the receiver would pay for waking a
/// thread at every turn. So those of the shared pool are resumed in groups. Those with threads of their own
/// are resumed less often, and send more each time.
bool WaitingLine::waitsForNextWake(const Waiter& stage, const Mailbox& mailbox) {
  if (line_.size() < kCrowd || mailbox.empty() || (!stage.ownsThread && resumed_ > 0)) return false;
  const std::uint64_t now = mailbox.departures();
  if (now < nextWakeAt_) return true;
  const std::uint64_t earliest = now - std::min<std::uint64_t>(now, mailbox.capacity().events);
  nextWakeAt_ = stage.ownsThread ? std::max(nextWakeAt_, earliest) + kEventsPerThread : now + kEventsPerGroup;
  return false;
}

void WaitingLine::serveStalled(Mailbox& mailbox, Woken& woken) {
  for (auto next = line_.begin(); next != line_.end();) serveOne(**next++, mailbox, true, woken);
}

void WaitingLine::noteRequest(Waiter& waiter, const Request* request, Mailbox& mailbox, Woken& woken) {
  if (request == nullptr || waiter.state() != Waiter::State::Waiting || !request->hasAnyPlace()) return;
  if (mailbox.admitsReply(request) && mayPassAsReply(waiter, mailbox)) return letIn(waiter, mailbox, woken);
  placeHolders_ += std::exchange(waiter.holdsPlace_, true) ? 0 : 1;
}

void WaitingLine::serveReplies(Mailbox& mailbox, Woken& woken) {
  if (placeHolders_ == 0 || !mailbox.awaitsReplies()) return;
  for (List* list : {&passed_, &line_}) {
    for (auto next = list->begin(); next != list->end();) {
      Waiter& waiter = **next++;
      if (waiter.holdsPlace_ && mayPassAsReply(waiter, mailbox)) letIn(waiter, mailbox, woken);
    }
  }
  for (auto asker = askers_.begin(); asker != askers_.end(); ++asker) {
    if ((*asker)->holdsPlace_) prompt(asker, woken);
  }
}

std::vector<WaiterPtr> WaitingLine::stalled() const {
  std::vector<WaiterPtr> found;
  for (const List* list : {&line_, &passed_, &askers_}) {
    std::ranges::copy_if(*list, std::back_inserter(found), [](const WaiterPtr& waiter) {
      return waiter->kind == Waiter::Kind::PausedStage || waiter->heedsCapacity || waiter->outlastsStalls;
    });
  }
  return found;
}

void WaitingLine::dismissAll(Woken& woken) {
  for (List* list : {&line_, &passed_, &askers_}) {
    while (!list->empty()) woken.push_back(remove(*list->front(), Waiter::State::Outside));
  }
}

}  // namespace seda::sandstorm::core
