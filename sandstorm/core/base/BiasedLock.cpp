#include <linux/membarrier.h>
#include <sandstorm/core/base/BiasedLock.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace seda::sandstorm::core {
namespace {

constinit std::atomic<bool> biasAllowed{false};

/// A revocation interrupts every core of the process, so they are kept about this far apart.
constexpr Millis kRevocationGap{2};
constexpr std::uint32_t kLongestStreak = UINT16_MAX;

bool membarrier(int command) { return syscall(SYS_membarrier, command, 0, 0) == 0; }

}  // namespace

/// The records of all threads.
class BiasedLock::Threads {
 public:
  /// Never destroyed, since a static object's destructor may take a lock.
  static Threads& all() {
    static auto* const only = new Threads;
    return *only;
  }

  /// Gives the calling thread a record until it ends, unless it is ending now or memory has run out.
  static void enrol() noexcept {
    thread_local constinit bool enrolled = false;
    if (std::exchange(enrolled, true)) return;
    try {
      thread_local const Enrolment enrolment;
    } catch (const std::bad_alloc&) {
      enrolled = false;
    }
  }

  void revoke(Thread& owner, std::uint64_t token) {
    if (owner.revoked.load(std::memory_order_acquire) >= token) return;
    const std::lock_guard lock(mutex_);
    if (owner.token.load(std::memory_order_relaxed) != token) return;
    owner.token = ++lastToken_;
    if (!membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) {
      // A seccomp filter has been installed since. The owner's store will be visible long before this ends.
      biasAllowed = false;
      std::this_thread::sleep_for(Millis(10));
    }
    owner.revoked.store(token, std::memory_order_release);

    ++revocations_;
    const TimePoint now = RealClock::now();
    const Nanos gap = now - std::exchange(lastRevocation_, now);
    const std::uint32_t needed = owner.streakNeeded.get();
    const std::uint32_t eased = needed >> std::min<std::int64_t>(gap / (4 * kRevocationGap), 16);
    owner.streakNeeded.set(
        std::clamp(gap < kRevocationGap ? 4 * needed : eased, kShortestStreak, kLongestStreak));
  }

  Counts counts() {
    const std::lock_guard lock(mutex_);
    Counts counts{.revocations = revocations_};
    for (const Thread& thread : records_) counts.atomicLocks += thread.atomicLocks.get();
    return counts;
  }

 private:
  struct Enrolment {
    Enrolment() {
      Threads& threads = all();
      const std::lock_guard lock(threads.mutex_);
      if (threads.spare_.empty()) {
        threads.spare_.reserve(2 * threads.records_.size() + 1);  // so that giving one back allocates nothing
        threads.spare_.push_back(&threads.records_.emplace_back());
        threads.spare_.back()->token = ++threads.lastToken_;
      }
      calling_ = threads.spare_.back();
      calling_->streakNeeded.set(kShortestStreak);
      threads.spare_.pop_back();
    }
    Enrolment(const Enrolment&) = delete;
    Enrolment& operator=(const Enrolment&) = delete;
    ~Enrolment() {
      const std::lock_guard lock(all().mutex_);
      all().spare_.push_back(std::exchange(calling_, &unknown_));
    }
  };

  std::mutex mutex_;
  std::deque<Thread> records_;
  std::vector<Thread*> spare_;
  std::uint64_t lastToken_ = kNoBias;
  std::uint64_t revocations_ = 0;
  TimePoint lastRevocation_;
};

constinit BiasedLock::Thread BiasedLock::unknown_;

bool BiasedLock::allowBias() noexcept {
  static const bool allowed = biasAllowed = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED);
  return allowed;
}

BiasedLock::Counts BiasedLock::counts() { return Threads::all().counts(); }

void BiasedLock::takeOver() noexcept {
  if (calling_ == &unknown_) Threads::enrol();
  Thread* const self = calling_ != &unknown_ ? calling_ : nullptr;
  const bool earned = last_ == self && self != nullptr && biasAllowed.load(std::memory_order_relaxed);
  if (const std::uint64_t token = token_.load(std::memory_order_relaxed); token != kNoBias && last_ != self) {
    Threads::all().revoke(*last_, token);
    for (int spins = 0; last_->inside.load(std::memory_order_acquire) == this; ++spins)
      spins < 100 ? relax() : std::this_thread::sleep_for(std::chrono::microseconds(20));
  }
  last_ = self;
  streak_ = 0;
  token_.store(earned ? self->token.load(std::memory_order_relaxed) : kNoBias, std::memory_order_relaxed);
}

}  // namespace seda::sandstorm::core
