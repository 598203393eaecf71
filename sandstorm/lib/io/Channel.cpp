#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/lib/io/Channel.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::io {
namespace {

// Multiples of aSocket.maxQueuedBytes. The first is well above what a reader's queue can hold, so that a
// server which echoes is not paused for one client.
constexpr std::size_t kPauseFactor = 32;
constexpr std::size_t kPauseForSignalsFactor = 64;

/// Far above what the kernel buffers, so that only a peer which sends much more than it takes reaches it.
constexpr std::size_t kMostOverfill = 64 << 20;

constexpr std::size_t kMostCorked = 256 * 1024;

/// A peer that is behind may still say this much, such as that it has finished or wants no more.
constexpr std::size_t kLastWords = 1024;

std::size_t weightOf(const Write& write) { return kOverhead + write.head.size() + write.bytes.size(); }

}  // namespace

Write Channel::prepare(const api::EventPtr& event) const {
  const auto* buffer = api::event_cast<core::BufferElement>(event);
  if (buffer == nullptr) throw api::BadQueueElementException("a socket takes only a BufferElement", event);
  try {
    return {.bytes = buffer->window(), .buffer = event, .compQ = buffer->compQ};
  } catch (const std::invalid_argument& error) {
    throw api::BadQueueElementException(error.what(), event);
  }
}

Channel::Channel(std::shared_ptr<Reactor> reactor, int clogThreshold)
    : Endpoint(std::move(reactor)), clogThreshold_(clogThreshold) {}

void Channel::setFace(const api::SinkPtr& face, std::any& userTag) {
  face_ = face;
  lease_ = leaseTag(face, userTag);
  setOwner(face);
}

bool Channel::enqueue(List<Write> writes) {
  Guard guard(*this);
  if (closed_) return false;
  if (clogThreshold_ < 0) pauseWriterIfBehind();
  while (clogThreshold_ >= 0 && !writes.empty()) {
    List<Write> one;
    one.splice(one.end(), writes, writes.begin());
    if (!isClogged()) {
      append(guard, std::move(one));
      continue;
    }
    if (!one.front().compQ) reactor_->warn("a write was dropped at its socket's writeClogThreshold");
    fail(guard, std::move(one));
  }
  append(guard, std::move(writes));
  return true;
}

/// A stage that queues one large reply and goes on to other peers is not paused, only one that keeps adding
/// to it.
void Channel::pauseWriterIfBehind() {
  const std::size_t unit = reactor_->settings().maxQueuedBytes;
  if (queuedBytes_ <= kPauseFactor * unit) return;
  const std::optional<std::uint64_t> turn = core::Pauser::callersTurn();
  if (!behindSinceTurn_) behindSinceTurn_ = turn;
  const bool farBehind = queuedBytes_ > kPauseForSignalsFactor * unit;
  if (turn && turn != behindSinceTurn_ && (farBehind || mayOverfill()))
    pauseCaller([this] { return describe(); }, farBehind);
}

std::size_t Channel::mostOverfill() const { return kMostOverfill; }

void Channel::noteRead(std::size_t bytes) {
  const std::size_t most = reactor_->settings().maxQueuedBytes;
  readWhileBehind_ = queuedBytes_ > most ? readWhileBehind_ + kOverhead + bytes : 0;
  if (readWhileBehind_ < kLastWords) return;
  readWhileBehind_ = 0;
  dueBeforeRead_ = most;
}

bool Channel::peerIsBehind() const {
  return dueBeforeRead_ > 0 && queuedBytes_ > reactor_->settings().maxQueuedBytes;
}

void Channel::append(Guard& guard, List<Write> writes, bool more) {
  if (descriptor() < 0) return fail(guard, std::move(writes));
  const bool wasIdle = writes_.empty() || corked_;
  for (const Write& write : writes) {
    pending_ += write.kind == Write::Kind::Data ? 1 : 0;
    queuedBytes_ += weightOf(write);
  }
  writes_.splice(writes_.end(), writes);
  if (!wasIdle) return;
  corked_ = more && queuedBytes_ < kMostCorked;
  if (!corked_) transmit(guard);
}

void Channel::enqueueMarker(Guard& guard, Write::Kind kind, api::SinkPtr compQ) {
  append(guard, {Write{.kind = kind, .compQ = std::move(compQ)}});
}

void Channel::flush(api::SinkPtr compQ) {
  Guard guard(*this);
  if (closed_) throw api::SinkClosedException("the socket is closed");
  enqueueMarker(guard, Write::Kind::Flush, std::move(compQ));
}

void Channel::close(api::SinkPtr compQ) {
  Guard guard(*this);
  if (putsOffClosing()) return;
  if (closed_) throw api::SinkClosedException("the socket is closed");
  if (isClogged() && discardWrites(guard) > 0)
    reactor_->warn("closing a clogged socket discarded its writes");
  closeAfterWrites(guard, std::move(compQ));
}

void Channel::closeAfterWrites(Guard& guard, api::SinkPtr compQ) {
  closed_ = true;
  enqueueMarker(guard, Write::Kind::Close, std::move(compQ));
}

void Channel::report(Guard& guard, Write& write, bool done) {
  if (write.compQ) {
    api::EventPtr event;
    if (write.kind == Write::Kind::Data) {
      event = done ? leased<api::SinkDrainedEvent>(lease_, face(), write.buffer)
                   : leased<api::SinkCloggedEvent>(lease_, face(), write.buffer);
    } else {
      event = write.kind == Write::Kind::Flush && done ? leased<api::SinkFlushedEvent>(lease_, face())
                                                       : leased<api::SinkClosedEvent>(lease_, face());
    }
    post(guard, write.compQ, {std::move(event)});
  }
  guard.release(std::move(write.buffer));
  guard.release(std::move(write.compQ));
}

void Channel::popFront(Guard& guard, bool done) {
  Write& write = writes_.front();
  if (write.kind == Write::Kind::Data) --pending_;
  queuedBytes_ -= weightOf(write);
  dueBeforeRead_ -= std::min(dueBeforeRead_, weightOf(write));
  report(guard, write, done);
  writes_.pop_front();
  if (!behindSinceTurn_ || queuedBytes_ > kPauseFactor / 2 * reactor_->settings().maxQueuedBytes) return;
  behindSinceTurn_.reset();
  resumeStages();
}

void Channel::finishFront(Guard& guard) {
  const bool closes = writes_.front().kind == Write::Kind::Close;
  popFront(guard, true);
  if (closes) shutDown(guard);
}

void Channel::failFront(Guard& guard) { popFront(guard, false); }

void Channel::fail(Guard& guard, List<Write> writes) {
  for (Write& write : writes) report(guard, write, false);
}

int Channel::discardWrites(Guard& guard) {
  int untold = 0;
  for (; !writes_.empty(); failFront(guard))
    untold += writes_.front().buffer && !writes_.front().compQ ? 1 : 0;
  return untold;
}

bool Channel::mayRead(Guard& guard) {
  if (!isRateControlled()) return true;
  if (!readGranted_) readGranted_ = reactor_->reserveRead(guard.now());
  if (isPaced(guard)) return false;
  readGranted_.reset();
  return true;
}

bool Channel::isPaced(Guard& guard) {
  if (!readGranted_ || *readGranted_ <= guard.now()) return false;
  wakeBy(*readGranted_);
  return true;
}

void Channel::count(Census& census) const {
  census.writes = static_cast<std::size_t>(pending_);
  census.busy |= hasOutput();
}

}  // namespace seda::sandstorm::lib::io
