#include "Message.h"

#include <sandstorm/core/core.h>

#include <charconv>

namespace seda::sandstorm::nats {
namespace {

constexpr const char* kCodecHeader = "Sandstorm-Codec";
constexpr const char* kClassHeader = "Sandstorm-Class";
constexpr const char* kDeadlineHeader = "Sandstorm-Deadline";
constexpr const char* kTraceParentHeader = "traceparent";
constexpr const char* kTraceStateHeader = "tracestate";

/// Enough for a century in milliseconds.
constexpr std::size_t kDeadlineDigits = 13;

template <class Number>
std::optional<Number> readNumber(const Headers& headers, const char* name, const std::string& meaning) {
  const std::string_view text = headers[name];
  if (text.empty()) return std::nullopt;
  Number number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end() || error != std::errc())
    throw std::runtime_error("its " + meaning + " is not a number");
  return number;
}

std::optional<int> readClass(const Headers& headers) {
  return readNumber<int>(headers, kClassHeader, "request class");
}

class ClassedBuffer final : public core::BufferElement, public api::ClassQueueElementIF {
 public:
  ClassedBuffer(std::string_view bytes, int requestClass)
      : BufferElement(bytes), requestClass_(requestClass) {}
  [[nodiscard]] int getRequestClass() const override { return requestClass_; }

 private:
  int requestClass_;
};

}  // namespace

Message makeMessage(const std::string& subject, const char* reply, std::string_view data) {
  natsMsg* made = nullptr;
  if (natsMsg_Create(&made, subject.c_str(), reply, data.data(), static_cast<int>(data.size())) != NATS_OK)
    throw std::bad_alloc();
  return Message(made);
}

void addHeader(natsMsg& message, const char* name, const std::string& value) {
  if (natsMsgHeader_Add(&message, name, value.c_str()) != NATS_OK) throw std::bad_alloc();
}

/// nats.c has no call for the block. It keeps the subject, the reply subject, the block and the data in one
/// allocation, in that order, with a NUL after each that is there.
Headers headersOf(const natsMsg& message) {
  const char* reply = natsMsg_GetReply(&message);
  const std::string_view before = reply != nullptr ? reply : natsMsg_GetSubject(&message);
  const char* begin = before.data() + before.size() + 1;
  const char* data = natsMsg_GetData(&message);
  return Headers(data > begin ? std::string_view(begin, data - 1) : std::string_view());
}

std::string_view dataOf(const natsMsg& message) {
  return {natsMsg_GetData(&message), static_cast<std::size_t>(natsMsg_GetDataLength(&message))};
}

Encoded::Encoded(const api::QueueElementIF& event, std::size_t limit) {
  const auto refusal = [&](const std::string& cause) {
    return api::BadQueueElementException("a " + api::typeName(typeid(event)) +
                                         " cannot be sent over NATS: " + cause);
  };
  const core::EventCodec* codec = core::EventCodec::find(typeid(event));
  const auto* buffer = codec == nullptr ? api::event_cast<core::BufferElement>(event) : nullptr;
  if (codec == nullptr && buffer == nullptr) throw refusal("its type has no codec; see registerCodec");
  try {
    if (buffer != nullptr) borrowed_ = buffer->asText();
    if (codec != nullptr) made_ = codec->encode(event);
  } catch (const std::exception& error) {
    throw refusal(error.what());
  }
  if (codec != nullptr) codec_ = &codec->name;
  if (const auto* classed = api::event_cast<api::ClassQueueElementIF>(event))
    requestClass_ = std::to_string(classed->getRequestClass());

  size_ = borrowed_.size() + made_.size() + kHeaderFrame + headerSize(kIdHeader, kIdLength) +
          headerSize(kCodecHeader, codec_ != nullptr ? codec_->size() : 0) +
          headerSize(kClassHeader, requestClass_.size());
  if (size_ > limit)
    throw refusal("it has " + std::to_string(size_) + " bytes with its headers, and the broker takes " +
                  std::to_string(limit));
}

void Encoded::addContext(api::RequestContext context, bool isExpired, std::size_t limit) {
  const auto fits = [&](const char* name, std::size_t valueSize) {
    const std::size_t grown = size_ + headerSize(name, valueSize);
    if (grown <= limit) size_ = grown;
    return grown <= limit;
  };
  isExpired_ = isExpired;
  hasDeadline_ = (isExpired || context.getDeadline()) && fits(kDeadlineHeader, kDeadlineDigits);
  if (context.getRequestClass() >= 0 && (requestClass_.empty() || requestClass_.starts_with('-'))) {
    std::string inherited = std::to_string(context.getRequestClass());
    if (fits(kClassHeader, inherited.size())) requestClass_ = std::move(inherited);
  }
  if (std::string parent = context.getTraceParent(); fits(kTraceParentHeader, parent.size())) {
    traceParent_ = std::move(parent);
    if (std::string state = context.getTraceState(); fits(kTraceStateHeader, state.size()))
      traceState_ = std::move(state);
  }
  context_ = std::move(context);
}

Message Encoded::toMessage(const std::string& subject, const std::string& reply,
                           const std::string& id) const {
  Message message =
      makeMessage(subject, reply.c_str(), codec_ != nullptr ? std::string_view(made_) : borrowed_);
  addHeader(*message, kIdHeader, id);
  if (codec_ != nullptr) addHeader(*message, kCodecHeader, *codec_);
  if (!requestClass_.empty()) addHeader(*message, kClassHeader, requestClass_);
  if (hasDeadline_) {
    const auto left = isExpired_ ? std::chrono::nanoseconds() : *context_.getTimeLeft();
    addHeader(*message, kDeadlineHeader, std::to_string(left / std::chrono::milliseconds(1)));
  }
  if (!traceParent_.empty()) addHeader(*message, kTraceParentHeader, traceParent_);
  if (!traceState_.empty()) addHeader(*message, kTraceStateHeader, traceState_);
  return message;
}

api::RequestContext decodeContext(const Headers& headers, std::chrono::nanoseconds age) {
  api::RequestContext::Origin origin{.requestClass = readClass(headers).value_or(-1),
                                     .traceParent = headers.inAnyCase(kTraceParentHeader),
                                     .traceState = headers.inAnyCase(kTraceStateHeader)};
  if (const auto millis = readNumber<std::int64_t>(headers, kDeadlineHeader, "deadline"))
    origin.timeLeft = api::RequestContext::Span(*millis) - std::max(age, {});
  const bool isOfRequest = origin.timeLeft || origin.requestClass >= 0 || !origin.traceParent.empty();
  return isOfRequest ? api::RequestContext(origin) : api::RequestContext();
}

api::EventPtr decode(const Headers& headers, std::string_view data) {
  const std::optional<int> given = readClass(headers);
  const int requestClass = given.value_or(-1);
  const std::string name(headers[kCodecHeader]);
  if (name.empty() && !given) return api::makeEvent<core::BufferElement>(data);
  if (name.empty()) return api::makeEvent<ClassedBuffer>(data, requestClass);

  const core::EventCodec* codec = core::EventCodec::find(name);
  if (codec == nullptr) throw std::runtime_error("no plugin has registered the codec " + name);
  api::EventPtr event = codec->decode(data, requestClass);
  if (!event) throw std::runtime_error("the codec " + codec->name + " has returned null");
  return event;
}

}  // namespace seda::sandstorm::nats
