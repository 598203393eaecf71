#include "DeadLetters.h"

#include <algorithm>

#include "Stream.h"

namespace seda::sandstorm::nats {
namespace {

constexpr const char* kCauseHeader = "Sandstorm-Cause";

/// JetStream stores no more headers than this, with their frame.
constexpr std::size_t kMostHeaderBytes = 65'535;

/// A cause may quote the message, and must stay one line of a header or the log.
std::string oneLine(std::string text) {
  text.resize(std::min<std::size_t>(text.size(), 200));
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace

void DeadLetters::prepare(Session& session, const Settings& settings) {
  largest_ = findStream(session, settings, subject_, js_LimitsPolicy).largestMessage;
}

/// Headers are left out where they would make it too large to store.
Message DeadLetters::letterFor(const natsMsg& original, const std::string& id,
                               const std::string& cause) const {
  const std::string_view data = dataOf(original);
  Message letter = makeMessage(subject_, nullptr, data);
  const std::size_t room =
      std::min(largest_ - std::min<std::size_t>(largest_, data.size()), kMostHeaderBytes);
  std::size_t size = kHeaderFrame;
  const auto add = [&](std::string_view name, std::string_view value) {
    const std::size_t grown = size + headerSize(name, value.size());
    if (grown == size || grown > room) return;
    addHeader(*letter, std::string(name).c_str(), std::string(value));
    size = grown;
  };
  const Headers headers = headersOf(original);
  for (const auto& [name, value] : headers.fields()) {
    if (!name.starts_with("Nats-") && name != kCauseHeader) add(name, value);
  }
  add(kIdHeader, id);
  add(kCauseHeader, cause);
  return letter;
}

bool DeadLetters::store(Session& session, const Original& original, const std::string& cause) {
  if (session.isBroken()) return false;
  const std::string line = oneLine(cause);
  // The id is the same at each delivery, so that a lost acknowledgement makes no second dead letter.
  const std::string id = std::to_string(original.storedAt) + "-" + std::to_string(original.sequence);
  try {
    PublishAnswer answer = session.store(*letterFor(original.message, id, line));
    if (answer.kind == PublishAnswer::Kind::IdTaken)
      answer =
          session.store(*letterFor(original.message, id + "-" + std::to_string(original.delivery), line));
    if (answer.kind != PublishAnswer::Kind::Stored)
      throw BrokerError("cannot publish to " + subject_ + ": " + answer.cause);
  } catch (const BrokerError& error) {
    if (failures_.admit()) log_.error("a dead letter stays in its stream: ", error.what());
    return false;
  }
  ++count_;
  if (successes_.admit()) log_.warn("message ", original.sequence, " has gone to ", subject_, ": ", line);
  return true;
}

}  // namespace seda::sandstorm::nats
