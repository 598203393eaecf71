#pragma once

#include <sandstorm/api/api.h>

#include <chrono>
#include <string>
#include <vector>

namespace seda::sandstorm::nats {

using Clock = std::chrono::steady_clock;
using Millis = std::chrono::milliseconds;

/// The initargs that a sender and a receiver share.
struct Settings {
  /// Throws ConfigException, which never quotes a credential.
  explicit Settings(const api::ConfigDataIF& config);

  std::vector<std::string> servers;
  std::string serversForLog;  ///< Without whatever stood before an @.
  std::string subject;
  std::string stageName;

  std::string user;
  std::string password;
  std::string token;
  std::string credentialsFile;
  bool tls;
  std::string caFile;
  std::string certFile;
  std::string keyFile;

  // For a stream that has to be made.
  int maxMessages;
  int maxMegabytes;
  int replicas;

  bool acceptLossyStream;

  std::size_t maxInFlight;
};

/// The initarg `key`, which must be at least `least`.
int readAtLeast(const api::ConfigDataIF& config, const std::string& key, int fallback, int least);

/// A subject with no wildcard.
std::string checkedSubject(const std::string& key, const std::string& subject);

/// What a stream or a consumer that is made for `subject` is called. No two subjects get the same.
std::string nameFor(const std::string& subject);

}  // namespace seda::sandstorm::nats
