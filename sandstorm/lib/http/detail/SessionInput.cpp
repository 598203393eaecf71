// A session's reading side, and its patience with the client.
#include <sandstorm/lib/http/detail/Session.h>
#include <sandstorm/lib/http/httpResponses.h>

namespace seda::sandstorm::lib::http::detail {
namespace {

using Progress = RequestParser::Progress;

/// While the application has not answered bodies of this size in all, no other request is read.
constexpr std::size_t kBodiesAtOnce = 1 << 20;

/// A body has an idle timeout for each this much of it, so a trickle cannot hold a connection for ever.
constexpr std::size_t kBodyStride = 4096;

/// While other uploads wait for memory, the stride is this part of what the body holds already.
constexpr std::size_t kStridesInContention = 8;

/// While the application works, this much more input is read, since the client's leaving comes behind it.
constexpr std::size_t kReadAhead = 4096;

/// In a stop, a client that was lately active may have a request on its way, which a close would fail.
constexpr core::Millis kIdleInStop{250};
constexpr core::Millis kPartialInStop{1000};

}  // namespace

bool Session::mayParse() const {
  if (!accepting_ || parser_.waitsForMemory()) return false;
  if (isStopping()) return true;  // what has been read is answered
  if (exchanges_.size() >= limits_.pipelined || stream_.hasOutput() || stream_.isHeldBack()) return false;
  std::size_t bodies = 0;
  for (const Exchange& exchange : exchanges_) bodies += exchange.bodyBytes();
  return bodies < kBodiesAtOnce;
}

void Session::onBytes(io::Guard& guard, std::span<const std::uint8_t> bytes) {
  std::string_view input = io::asText(bytes);
  if (held_.empty()) {
    parse(guard, input);
    held_ = input;
  } else {
    held_ += input;
    heldIsPartial_ = false;
    parseHeld(guard);
  }
}

void Session::parseHeld(io::Guard& guard) {
  if (heldIsPartial_) return;
  std::string_view input = held_;
  parse(guard, input);
  held_.erase(0, held_.size() - input.size());
  if (held_.empty()) held_.shrink_to_fit();
}

void Session::parse(io::Guard& guard, std::string_view& input) {
  heldIsPartial_ = false;
  while (!heldIsPartial_ && mayParse()) {
    const Progress before = parser_.progress();
    RequestParser::Result result = parser_.parse(input);
    heldIsPartial_ = input.empty() || (!result.request && result.refusal == 0 && !result.needsMemory);
    const bool hadToWait = std::exchange(neededMemory_, result.needsMemory);
    if (result.request) {
      if (before != Progress::Idle)
        result.request->timestamp = guard.now();  // a slow client is not our delay
      dispatch(guard, std::move(result.request));
    } else if (result.refusal != 0) {
      refuse(guard, result.refusal, result.reason);
    } else if (parser_.progress() != before || result.needsMemory || hadToWait ||
               parser_.bodyBytes() >= bodyBytesThen_ + bodyStride()) {
      waitingSince_.reset();
      bodyBytesThen_ = parser_.bodyBytes();
    }
  }
}

std::size_t Session::bodyStride() const {
  return std::max(kBodyStride, parser_.othersWaitForMemory() ? bodyBytesThen_ / kStridesInContention : 0);
}

void Session::dispatch(io::Guard& guard, std::shared_ptr<httpRequest> request) {
  guard.release(request);  // its destructor takes the lock, so an exception here must not run that
  request->connection_ = face_.lock();
  request->lease_ = lease_;
  request->number_ = ++requests_;
  request->setHeldBytes(request->getBody().size());
  beginContext(*request, exchanges_.emplace_back(request));
  accepting_ = request->keepAlive();
  stream_.setPeerIsDone(!accepting_ && request->getBody().empty());  // some send a line end after a body
  waitingSince_.reset();
  stream_.post(
      guard, sink_.held(),
      {.event = std::move(request), .retries = io::Parcel::kAtOnce, .isInput = true, .isWork = true});
}

void Session::refuse(io::Guard& guard, int status, const std::string& reason) {
  const bool isHead = parser_.isHeadRequest();
  parser_.abandon();
  Reply reply = prepare(httpStatusResponse(status, "The request was refused: " + reason + "."), true);
  exchanges_.emplace_back(++requests_, isHead).add(reply);
  dropFrom(guard, exchanges_.end());
}

/// HTTP's own framing shows whether a request is whole, so a TLS stream that is cut off counts as ended.
void Session::onEnd(io::Guard& /*guard*/, bool /*cutOff*/) { peerEnded_ = true; }

void Session::onOutOfMemory() {
  accepting_ = false;
  parser_.abandon();
}

void Session::endInput(io::Guard& guard) {
  inputEnded_ = true;
  if (accepting_ && parser_.progress() != Progress::Idle) refuse(guard, 400, "it is incomplete");
  accepting_ = false;
  waitingSince_.reset();
  if (!exchanges_.empty()) tellOfEnd(guard);
}

bool Session::settle(io::Guard& guard) {
  watchDeadlines(guard);
  sendInOrder(guard);
  const std::int64_t known = requests_;
  parseHeld(guard);
  if (requests_ != known) watchDeadlines(guard);
  if (peerEnded_ && !inputEnded_ && (heldIsPartial_ || held_.empty() || !accepting_)) endInput(guard);
  if (exchanges_.empty() && accepting_ && parser_.takeExpectation())
    stream_.append(guard, {io::Write{.head = "HTTP/1.1 100 Continue\r\n\r\n"}});
  if (!stream_.isClosed()) watchClient(guard);
  sendInOrder(guard);
  if (!accepting_ && exchanges_.empty() && !stream_.isClosed()) {
    if (!held_.empty()) stream_.setPeerIsDone(false);
    stream_.closeAfterWrites(guard, nullptr);
  }
  if (isStopping()) return heldIsPartial_ && mayParse() && exchanges_.empty();
  return (heldIsPartial_ && mayParse()) || (!exchanges_.empty() && held_.size() < kReadAhead);
}

core::Millis Session::patience() const {
  if (!exchanges_.empty()) return limits_.idleTimeout;
  // It must outlast the stalled uploads that hold the memory.
  if (parser_.waitsForMemory() && !isHurried()) return 2 * limits_.idleTimeout;
  const Progress progress = parser_.progress();
  const bool needsHeader = progress == Progress::InHeader || (progress == Progress::Idle && requests_ == 0);
  const core::Millis usual = needsHeader ? limits_.headerTimeout : limits_.idleTimeout;
  return !isHurried() ? usual : std::min(usual, progress == Progress::Idle ? kIdleInStop : kPartialInStop);
}

void Session::watchClient(io::Guard& guard) {
  // The application may take as long as it likes, unless the client has gone or a reply was left half done.
  const bool waiting =
      !stream_.hasOutput() &&
      (exchanges_.empty() || peerEnded_ || (exchanges_.front().isBegun() && exchanges_.front().isForsaken()));
  if (!waiting) return waitingSince_.reset();
  if (!waitingSince_) waitingSince_ = guard.now();
  const core::TimePoint deadline = *waitingSince_ + patience();
  const bool sealed =
      exchanges_.empty() && isHurried() && stream_.reactor()->phase() >= io::StopPhase::Sealed;
  if (guard.now() < deadline && !sealed) return stream_.wakeBy(deadline);
  if (exchanges_.empty() && accepting_ && parser_.progress() != Progress::Idle) {
    if (isHurried() && isInUpload()) stream_.reactor()->requestCutOff();
    parser_.waitsForMemory() ? refuse(guard, 503, "there is no memory for its body")
                             : refuse(guard, 408, "it took too long to arrive");
  } else {
    dropFrom(guard, exchanges_.begin());
  }
}

}  // namespace seda::sandstorm::lib::http::detail
