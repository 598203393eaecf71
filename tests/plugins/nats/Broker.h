#pragma once

#include <nats/nats.h>

#include "support/Process.h"

namespace test {

/// A real nats-server on loopback, with a store of its own, and a plain client of it.
class Broker {
 public:
  /// `config` is the text of its config file.
  explicit Broker(Strings options = {}, const std::string& config = "");

  /// After kill(), on the same port and store.
  void start();
  void kill() { server_.reset(); }
  void signal(int number) const { server_->signal(number); }

  /// Restarts it before and after `action`, so that the stream's consumers never learn of that.
  void withoutConsumers(const std::string& stream, const std::function<void()>& action);

  [[nodiscard]] std::string url() const { return "nats://127.0.0.1:" + std::to_string(port_); }
  [[nodiscard]] int port() const { return port_; }

  using Headers = std::map<std::string, std::string>;
  struct Stored {
    std::string data;
    Headers headers;
  };

  /// These go through a connection of their own, as any NATS client's would.
  void publish(const std::string& subject, const std::string& data, const Headers& headers = {}) const;
  /// `block` goes over the wire as it is. It does not wait for the stream.
  void publishRaw(const std::string& subject, const std::string& block, const std::string& data) const;
  [[nodiscard]] std::string request(const std::string& subject, const std::string& data = "") const;
  [[nodiscard]] Stored stored(const std::string& stream, std::uint64_t number) const;

  /// -1 if there is no such stream.
  [[nodiscard]] int messagesIn(const std::string& stream) const;

 private:
  const TempDir store_;
  Strings options_;
  int port_ = -1;
  std::optional<Process> server_;
};

/// Answers what is published to a subject, in place of a stream. A broker's `mappings` can send it there.
class ScriptedStream {
 public:
  using Answer = std::function<std::string(const std::string& id, const std::string& data)>;

  /// An empty answer is not sent.
  ScriptedStream(const Broker& broker, const std::string& subject, Answer answer);

 private:
  std::jthread thread_;
};

}  // namespace test
