#pragma once

#include <atomic>
#include <mutex>
#include <stdexcept>

#include "Message.h"
#include "Settings.h"

namespace seda::sandstorm::nats {

/// Its text holds no credential.
class BrokerError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// One connection to a broker, with an inbox. Any thread may use it.
///
/// nats.c's own reconnecting is off: it gives up after some errors, and meanwhile takes publishes into a
/// buffer whose fate cannot be known. So any trouble breaks the session, and a Link makes the next.
class Session {
 public:
  /// For connecting, for a request, and for a write to a broker that does not read.
  static constexpr Millis kPatience{2000};

  /// This and the calls that return something throw BrokerError.
  explicit Session(const Settings& settings);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  struct Stream {
    std::string name;
    std::size_t largestMessage;
    bool dropsWhenFull;
  };

  /// The stream that holds `subject`. If there is none it makes one, as a work queue or as a plain log.
  Stream findStream(const std::string& subject, bool workQueue);

  /// Makes the subject's durable consumer, or gives the one that is there this `ackWait`. Returns its name.
  std::string findConsumer(const std::string& stream, Millis ackWait);

  struct ConsumerState {
    std::uint64_t undelivered;
    std::int64_t unacknowledged;
    bool owesMessages;  ///< A request waits, though there are messages that it could be given.
    Millis ackWait;
  };
  ConsumerState lookAt(const std::string& stream, const std::string& consumer);

  /// Publishes to a stream, and waits for its acknowledgement.
  void store(natsMsg& message);

  /// Waits until the broker has read all that was sent.
  void flush();

  /// These only buffer. If they fail, the session is broken.
  void send(natsMsg& message);
  void send(const std::string& subject, std::string_view data, const char* reply = nullptr);

  /// What comes to inbox() + ".ANYTHING". Null after the timeout, or once the session is broken.
  Message receive(Millis timeout);
  [[nodiscard]] const std::string& inbox() const { return inbox_; }

  void breakOff(const std::string& cause);
  [[nodiscard]] bool isBroken() const { return broken_; }
  [[nodiscard]] std::string cause() const;

 private:
  const Settings& settings_;
  Owned<natsConnection, natsConnection_Destroy> connection_;
  Owned<jsCtx, jsCtx_Destroy> jetStream_;
  Owned<natsSubscription, natsSubscription_Destroy> subscription_;
  std::string inbox_;
  std::atomic<bool> broken_{false};
  mutable std::mutex mutex_;
  std::string cause_;
};

}  // namespace seda::sandstorm::nats
