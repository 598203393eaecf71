#pragma once

#include <sandstorm/api/internal/StageStatsIF.h>
#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/queue/Preconditions.h>
#include <sandstorm/core/queue/ReplyLane.h>

#include <climits>

namespace seda::sandstorm::core {

class Stage;

/// Stands for no limit, and is small enough to be multiplied.
inline constexpr std::size_t kNoLimit = std::size_t{1} << 40;

/// The backlog above which senders are paused.
struct Capacity {
  [[nodiscard]] bool isSet() const { return events != kNoLimit || bytes != kNoLimit; }
  [[nodiscard]] Capacity neverShrinking() const { return {events, bytes, events, mostEvents}; }
  bool operator==(const Capacity&) const = default;

  std::size_t events = kNoLimit;
  std::size_t bytes = kNoLimit;

  /// If they are set, `events` moves between them: see Mailbox::pauseEnded().
  std::size_t leastEvents = 0;
  std::size_t mostEvents = 0;
};

/// Measures a mailbox. It is called under the lock, and for few of the events.
class MailboxMeter {
 public:
  static constexpr int kWidestGap = UINT16_MAX - 1;

  virtual ~MailboxMeter() = default;

  /// The events after the first `accepted` come from `sender`, or from no stage if that is null.
  virtual void senderChanged(Stage* sender, std::uint64_t accepted) = 0;

  /// How many events pass before the next is sampled.
  virtual int drawGap() = 0;
};

/// The envelopes that wait for one consumer, their limits and their counts. It decides nothing about who runs
/// or who waits. Every method but size() needs its owner's lock.
class Mailbox {
 public:
  Mailbox(int threshold, Capacity capacity) { setLimits(threshold, capacity); }

  /// A negative threshold is none. What is there stays, however much it is.
  void setLimits(int threshold, Capacity capacity) {
    threshold_ = threshold < 0 ? INT_MAX : threshold;
    capacity_ = capacity;
    usualEvents_ = capacity.events;
  }

  void setMeter(MailboxMeter& meter) {
    meter_ = &meter;
    metered_ = true;
  }

  /// `maxInFlight` is -1 for no limit.
  void setPreconditions(int maxInFlight, bool ordersByKey);

  /// Envelopes that wait for a place or a key. They count in size(), and not in waiting().
  [[nodiscard]] std::size_t unready() const { return preconditions_ ? preconditions_->waiting() : 0; }
  void makeAllReady() {
    if (preconditions_) preconditions_->flush();
  }

  [[nodiscard]] bool hasKeys() const { return preconditions_ && preconditions_->hasKeys(); }
  EventNotes* lastOfKey(std::uint64_t key, std::size_t waiting) {
    return preconditions_->lastOfKey(key, waiting);
  }
  void releaseKey(const KeyHold& hold) { preconditions_->releaseKey(hold); }

  [[nodiscard]] std::size_t awaitingPlace() const { return inFlight_ ? inFlight_->waiting() : 0; }
  [[nodiscard]] int inFlight() const { return inFlight_ ? inFlight_->taken() : 0; }
  [[nodiscard]] TimePoint nextExpiry() const { return inFlight_ ? inFlight_->nextExpiry() : kNever; }
  void releaseExpired(TimePoint now) { inFlight_->releaseExpired(now); }
  void givePlaceBack() { inFlight_->giveBack(); }
  void setMaxInFlight(int places) {
    if (inFlight_) inFlight_->setPlaces(places);
  }

  /// Null until the stage has been paused for one with `maxInFlight`.
  [[nodiscard]] const ReplyLane* replyLane() const { return replyLane_.get(); }

  /// Envelopes in that lane. They too count in size(), and not in waiting().
  [[nodiscard]] std::size_t replies() const { return replyLane_ ? replyLane_->replies.size() : 0; }
  [[nodiscard]] bool awaitsReplies() const { return replyLane_ && replyLane_->isAwaiting(); }
  [[nodiscard]] bool admitsReply(const Request* request) const {
    return replyLane_ && replyLane_->admits(request);
  }
  [[nodiscard]] bool admitsReply(const EventContext& context) const {
    const bool needsPlace = context.notes && context.notes->place != nullptr;  // it would not reach the lane
    return !needsPlace && admitsReply(context.request.get());
  }
  void awaitReplies(const AwaitedQueues& queues);
  void collectReplies() { replyLane_->collect(buffer_, accepted_ - unready()); }
  void takeReplies(Batch& out, std::size_t count) {
    if (count > 0) replyLane_->replies.take(out, count);
    size_ -= count;
  }

  /// Envelopes that wait, and room that is reserved.
  [[nodiscard]] std::uint32_t size() const { return size_.get(); }
  [[nodiscard]] std::size_t waiting() const { return buffer_.size(); }
  [[nodiscard]] bool empty() const { return buffer_.empty(); }

  [[nodiscard]] std::uint64_t accepted() const { return accepted_; }
  [[nodiscard]] api::EventCounts counts() const;
  void countHandled(std::size_t events) { handled_ += events; }
  void countFailed(std::size_t events) { rareCounts_.failed += events; }
  void countDiscarded(std::size_t events) { rareCounts_.discarded += events; }
  void countExpired(std::size_t events) { rareCounts_.expired += events; }
  void countRefused(std::size_t events) { rareCounts_.refused += events; }

  /// Events that had reserved room, and came when nothing is stored any more.
  void countTooLate(std::size_t events);

  /// How many of the accepted events are no longer part of the backlog.
  [[nodiscard]] std::uint64_t departures() const {
    return accepted_ - waiting() - unready() - replies() - heldOutside_;
  }

  [[nodiscard]] std::uint32_t threshold() const { return threshold_; }
  [[nodiscard]] std::size_t roomBelowThreshold() const { return threshold_ - std::min(threshold_, size()); }

  // The capacity is `stretch` times the configured one: see StallValve.
  [[nodiscard]] const Capacity& capacity() const { return capacity_; }
  [[nodiscard]] std::size_t unshrunkEvents() const { return std::max(capacity_.events, usualEvents_); }
  void setStretch(std::size_t stretch);
  [[nodiscard]] bool isOverCapacity() const {
    return backlog() > capacity_.events * stretch_ || bytes() > capacity_.bytes * stretch_;
  }
  [[nodiscard]] bool isBelowCapacity() const {
    return backlog() < capacity_.events * stretch_ && bytes() < capacity_.bytes * stretch_;
  }

  [[nodiscard]] bool hasStretchedRoom() const { return stretch_ > 1 && isBelowCapacity(); }

  struct Progress {
    TimePoint time;
    std::uint64_t departures = 0;
    std::uint64_t handled = 0;
  };
  [[nodiscard]] Progress progress() const;

  /// Frequent pauses slow a fast graph down, so a capacity that may move grows to what is taken in a tenth of
  /// a second. A stop has to finish the backlog, so it shrinks to what is handled in a second.
  void pauseEnded(const Progress& start);

  /// Call it before pausing a stage. An overload that is long past must not leave the capacity small. Returns
  /// whether the capacity has changed.
  bool forgetOldPauses();

  // These ignore the stretch.
  [[nodiscard]] std::size_t capacitiesFilled() const;
  [[nodiscard]] bool isFarOverCapacity() const;
  [[nodiscard]] bool hasRoomForSources(std::size_t limit) const;

  /// How many paused senders may go on: none until the backlog has fallen to half of the capacity and of
  /// `limit`.
  [[nodiscard]] std::size_t roomToResume(std::size_t limit) const;

  /// Events that have been taken, and still count against the capacity.
  void setHeldOutside(std::size_t count) { heldOutside_ = count; }

  void reserve(std::size_t count) { size_ += count; }
  void unreserve(std::size_t count) { size_ -= count; }

  /// Moves the envelopes into room that has been reserved.
  void fill(Envelopes envelopes, Stage* sender);

  /// Whether pushQuickly() would do all that is needed for one event with no context.
  [[nodiscard]] bool allowsQuickPush(const Stage* sender) const {
    if (metered_) [[unlikely]] {
      if (lastSender_ != sender || sampleGap() == 0) return false;
    }
    return !buffer_.mustGrow();
  }
  void pushQuickly(api::EventPtr&& event) noexcept {
    buffer_.pushInPlace(std::move(event));
    ++accepted_;
    size_ += 1;
  }

  [[nodiscard]] bool hasRoomForRequest() const { return buffer_.hasRoomForRequest(); }
  [[gnu::always_inline]] void pushQuickly(api::EventPtr&& event, RequestRef&& request) noexcept {
    buffer_.pushInPlace(std::move(event), std::move(request));
    ++accepted_;
    size_ += 1;
  }

  /// The same for many, whatever allowsQuickPush() says.
  void pushQuickly(api::EventBatch events, Stage* sender) {
    fill({events, {}}, sender);
    size_ += events.size();
  }

  void take(Batch& out, std::size_t count) {
    buffer_.take(out, count);
    size_ -= count;
  }

  [[nodiscard]] bool hasLoneEvent() const { return buffer_.hasLoneEvent(); }
  [[gnu::always_inline]] api::EventPtr takeLoneEvent() noexcept {
    size_ -= 1;
    return buffer_.takeLoneEvent();
  }

  /// Take the request first, and then the event.
  [[nodiscard]] const Request* loneRequest() const { return buffer_.loneRequest(); }
  [[gnu::always_inline]] RequestRef takeLoneRequest() noexcept { return buffer_.takeLoneRequest(); }

  api::EventPtr takeFirstIfPlain() {
    api::EventPtr event = buffer_.takeFirstIfPlain();
    size_ -= event ? 1 : 0;
    return event;
  }

  /// Moves those that are ready, have a context and are chosen into `out`, which is empty.
  void takeIf(Batch& out, const EnvelopeBuffer::Choice& isChosen);

  /// For one that has had no preconditions. `giveKey` is called for each envelope that waits.
  void beginOrderByKey(const std::function<void(const api::QueueElementIF&, EventContext&)>& giveKey);

  /// Returns to the front what a turn has taken and not begun.
  void putBack(Envelopes envelopes);

  /// If more than `widest` events are to pass before the next sample, only `gap` will.
  void narrowSampleGap(int widest, int gap);

 private:
  [[nodiscard]] std::size_t backlog() const { return size() + heldOutside_; }

  [[nodiscard]] std::size_t bytes() const {
    return buffer_.bytes() + (preconditions_ ? preconditions_->bytes() : 0) +
           (replyLane_ ? replyLane_->replies.bytes() : 0);
  }

  [[nodiscard]] std::uint16_t sampleGap() const {
    return static_cast<std::uint16_t>(nextSample_ - accepted_);
  }
  template <class Notes>
  void meterArrivals(std::size_t count, Stage* sender, Notes notesAt) noexcept;

  // What a hop touches comes first.
  Published<std::uint32_t> size_;
  std::uint16_t nextSample_ = 0;  ///< The low bits of its position.
  bool metered_ = false;
  std::uint64_t accepted_ = 0;
  std::uint64_t handled_ = 0;
  EnvelopeBuffer buffer_;

  api::EventCounts rareCounts_;  ///< Without those two.
  MailboxMeter* meter_ = nullptr;
  const Stage* lastSender_ = nullptr;
  std::uint32_t threshold_ = 0;
  Capacity capacity_;
  std::size_t usualEvents_ = 0;
  TimePoint lastPauseEnded_;
  std::size_t stretch_ = 1;
  std::size_t heldOutside_ = 0;
  std::unique_ptr<Preconditions> preconditions_;
  InFlightLimit* inFlight_ = nullptr;  ///< One of them.
  std::unique_ptr<ReplyLane> replyLane_;
};

}  // namespace seda::sandstorm::core
