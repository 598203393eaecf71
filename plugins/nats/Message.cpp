#include "Message.h"

#include <sandstorm/core/core.h>

#include <charconv>

namespace seda::sandstorm::nats {
namespace {

constexpr const char* kCodecHeader = "Sandstorm-Codec";
constexpr const char* kClassHeader = "Sandstorm-Class";

constexpr std::size_t kHeaderFrame = std::string_view("NATS/1.0\r\n\r\n").size();

std::size_t headerSize(std::string_view name, std::size_t valueSize) {
  return valueSize == 0 ? 0 : name.size() + valueSize + std::string_view(": \r\n").size();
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

void setHeader(natsMsg& message, const char* name, const std::string& value) {
  if (natsMsgHeader_Set(&message, name, value.c_str()) != NATS_OK) throw std::bad_alloc();
}

const char* headerOf(natsMsg& message, const char* name) {
  const char* value = nullptr;
  return natsMsgHeader_Get(&message, name, &value) == NATS_OK ? value : nullptr;
}

std::string_view dataOf(natsMsg& message) {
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

Message Encoded::toMessage(const std::string& subject, const std::string& reply,
                           const std::string& id) const {
  Message message =
      makeMessage(subject, reply.c_str(), codec_ != nullptr ? std::string_view(made_) : borrowed_);
  setHeader(*message, kIdHeader, id);
  if (codec_ != nullptr) setHeader(*message, kCodecHeader, *codec_);
  if (!requestClass_.empty()) setHeader(*message, kClassHeader, requestClass_);
  return message;
}

api::EventPtr decode(natsMsg& message) {
  int requestClass = -1;
  const char* classText = headerOf(message, kClassHeader);
  if (classText != nullptr) {
    const std::string_view text = classText;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), requestClass);
    if (end != text.end() || error != std::errc())
      throw std::runtime_error("its request class is not a number");
  }
  const char* name = headerOf(message, kCodecHeader);
  if (name == nullptr && classText == nullptr) return api::makeEvent<core::BufferElement>(dataOf(message));
  if (name == nullptr) return api::makeEvent<ClassedBuffer>(dataOf(message), requestClass);

  const core::EventCodec* codec = core::EventCodec::find(name);
  if (codec == nullptr) throw std::runtime_error(std::string("no plugin has registered the codec ") + name);
  api::EventPtr event = codec->decode(dataOf(message), requestClass);
  if (!event) throw std::runtime_error("the codec " + codec->name + " has returned null");
  return event;
}

}  // namespace seda::sandstorm::nats
