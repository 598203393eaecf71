#include <fcntl.h>
#include <sandstorm/lib/io/BoundPort.h>
#include <sandstorm/lib/io/Endpoint.h>

namespace seda::sandstorm::lib::io {
namespace {

/// For a handler that listens only when it has had StagesInitializedSignal.
constexpr core::Millis kGraceAfterSwap{1000};

}  // namespace

/// The supervisor's record that this worker uses the port.
class BoundPort::Ticket {
 public:
  Ticket(int number, std::shared_ptr<const Reactor> reactor)
      : number_(number), reactor_(std::move(reactor)) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() {
    if (!reactor_->isStopping()) PortBroker::current->release(number_);
  }

 private:
  const int number_;
  const std::shared_ptr<const Reactor> reactor_;
};

void StagePorts::beginSwap(const core::Stage& stage) {
  const std::lock_guard lock(mutex_);
  onTrial_ = &stage;
  for (const auto& [age, port] : all_) {
    if (port->stage_ == &stage && port->descriptor_ >= 0 && port->duty() <= BoundPort::Duty::Wait)
      inheritable_[age] = port;
  }
}

void StagePorts::endSwap(const core::Stage& stage, bool succeeded) {
  using enum BoundPort::State;
  const std::lock_guard lock(mutex_);
  onTrial_ = nullptr;
  for (const auto& [age, port] : all_) {
    if (port->stage_ != &stage) continue;
    if (port->state_ != OnTrial) {
      succeeded ? void(port->graceEnds_ = core::RealClock::now() + kGraceAfterSwap)
                : void(inheritable_.erase(age));
      continue;
    }
    port->become(succeeded ? Serving : Rejected);
    if (const auto old = all_.find(port->forerunner_); old != all_.end() && succeeded)
      old->second->become(Superseded);
  }
}

void BoundPort::become(State state) {
  state_ = state;
  socket_.reviewSoon();
}

Descriptor BoundPort::open(int type, const std::string& host, int port) {
  // A socket on any port that is opened for one event is that event's own.
  stage_ = port != 0 || core::callerIsSettingUp() ? core::callingStage() : nullptr;
  request_ = {type, host, port};
  if (stage_ == nullptr) return bind();
  Descriptor socket = inherit();
  if (!socket) socket = bind();
  const std::lock_guard lock(socket_.reactor()->ports().mutex_);
  descriptor_ = socket.get();
  return socket;
}

/// It also enters this claim, so that even a failure to bind is kept from the old handler.
Descriptor BoundPort::inherit() {
  StagePorts& ports = socket_.reactor()->ports();
  const std::lock_guard lock(ports.mutex_);
  const bool isOnTrial = ports.onTrial_ == stage_;
  ports.all_[age_ = ++ports.opened_] = this;
  if (isOnTrial) state_ = State::OnTrial;

  const auto& [type, host, port] = request_;
  const auto found = std::ranges::find_if(ports.inheritable_, [&](const auto& entry) {
    const BoundPort& old = *entry.second;
    // Much later, "any port" no longer means the one that the last handler had.
    return old.stage_ == stage_ && old.request_ == request_ &&
           (port != 0 || isOnTrial || core::RealClock::now() < old.graceEnds_.load());
  });
  if (found == ports.inheritable_.end()) return Descriptor();
  BoundPort& old = *found->second;
  Descriptor duplicate(fcntl(old.descriptor_, F_DUPFD_CLOEXEC, 0));
  if (!duplicate) throw bindError(errno, type, host, port);
  ticket_ = old.ticket_;
  forerunner_ = old.age_;
  if (!isOnTrial) old.become(State::Superseded);
  ports.inheritable_.erase(found);
  return duplicate;
}

Descriptor BoundPort::bind() {
  const auto& [type, host, port] = request_;
  // A UDP socket with no port of its own is a client's, and its replies must come back to this process.
  if (PortBroker::current == nullptr || (type == SOCK_DGRAM && port == 0))
    return bindSocket(type, host, port);
  PortBroker::Grant grant = PortBroker::current->acquire(type, host, checkedPort(port));
  ticket_ = std::make_shared<Ticket>(grant.ticket, socket_.reactor());
  return std::move(grant.socket);
}

BoundPort::Duty BoundPort::duty() const {
  const State state = state_;
  if (state == State::Serving) return Duty::Serve;
  if (state == State::Superseded) return Duty::Yield;
  const bool isOver =
      state == State::Rejected || (state == State::Lingering && core::RealClock::now() >= graceEnds_.load());
  return isOver ? Duty::Vanish : Duty::Wait;
}

bool BoundPort::putsOffClosing() {
  if (age_ == 0) return false;
  const std::lock_guard lock(socket_.reactor()->ports().mutex_);
  if (state_ == State::Serving && core::RealClock::now() < graceEnds_.load()) state_ = State::Lingering;
  return state_ != State::Serving && state_ != State::OnTrial;
}

void BoundPort::close() {
  if (age_ != 0) {
    StagePorts& ports = socket_.reactor()->ports();
    const std::lock_guard lock(ports.mutex_);
    ports.all_.erase(age_);
    ports.inheritable_.erase(std::exchange(age_, 0));
    if (state_ == State::OnTrial) state_ = State::Serving;  // no swap would tell it any more
  }
  ticket_ = nullptr;
}

}  // namespace seda::sandstorm::lib::io
