#include <sandstorm/api/SinkEvents.h>
#include <sandstorm/lib/io/Channel.h>
#include <sandstorm/lib/io/Lease.h>

namespace seda::sandstorm::lib::io {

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

void Channel::append(Guard& guard, List<Write> writes) {
  if (descriptor() < 0) return fail(guard, std::move(writes));
  const bool wasIdle = writes_.empty();
  for (const Write& write : writes) pending_ += write.kind == Write::Kind::Data ? 1 : 0;
  writes_.splice(writes_.end(), writes);
  if (wasIdle) transmit(guard);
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

void Channel::finishFront(Guard& guard) {
  const Write::Kind kind = writes_.front().kind;
  if (kind == Write::Kind::Data) --pending_;
  report(guard, writes_.front(), true);
  writes_.pop_front();
  if (kind == Write::Kind::Close) shutDown(guard);
}

void Channel::failFront(Guard& guard) {
  if (writes_.front().kind == Write::Kind::Data) --pending_;
  report(guard, writes_.front(), false);
  writes_.pop_front();
}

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
