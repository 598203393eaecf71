#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>

#include "BrokerError.h"
#include "Message.h"
#include "PublishAnswer.h"
#include "Settings.h"

namespace seda::sandstorm::nats {

/// One connection to a broker, with an inbox. Any thread may use it.
///
/// nats.c's own reconnecting is off: it gives up after some errors, and meanwhile takes publishes into a
/// buffer whose fate cannot be known. So any trouble breaks the session, and a Link makes the next.
class Session {
 public:
  /// For connecting, for a request, and for a write to a broker that does not read.
  static constexpr Millis kPatience{2000};

  /// This and the calls that return something throw BrokerError.
  Session(const Settings& settings, std::function<void()> onBreak);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  [[nodiscard]] jsCtx* jetStream() const { return jetStream_.get(); }
  [[nodiscard]] std::int64_t largestMessage() const;

  /// Publishes to a stream, and waits for the answer.
  PublishAnswer store(natsMsg& message);

  /// Waits until the broker has read all that was sent.
  void flush();

  /// These only buffer. If they fail, the session is broken.
  void send(natsMsg& message);
  void send(const std::string& subject, std::string_view data, const char* reply = nullptr);

  /// It gets what comes to inbox() + ".ANYTHING", on a thread of nats.c, until the session is broken. When
  /// this returns, the reader before is no longer running.
  using Reader = std::function<void(Message)>;
  void setReader(Reader reader);
  [[nodiscard]] const std::string& inbox() const { return inbox_; }

  /// Whether the server has denied a publish or a subscription. No call fails for that, except by a timeout.
  [[nodiscard]] bool wasDenied() const;

  void breakOff(const std::string& cause);
  [[nodiscard]] bool isBroken() const { return broken_; }

  /// Returns why it broke, in the server's words if there are any.
  std::string close();

 private:
  void deliver(Message message);

  const std::function<void()> onBreak_;
  Owned<natsConnection, natsConnection_Destroy> connection_;
  Owned<jsCtx, jsCtx_Destroy> jetStream_;
  Owned<natsSubscription, natsSubscription_Destroy> subscription_;
  std::string inbox_;

  std::atomic<bool> broken_{false};
  std::mutex causeMutex_;
  std::string cause_;

  std::mutex readerMutex_;
  std::condition_variable readerEnded_;
  Reader reader_;
  bool readerHasEnded_ = false;
};

}  // namespace seda::sandstorm::nats
