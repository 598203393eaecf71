#pragma once

#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/http/httpClient.h>
#include <sandstorm/lib/io/Endpoint.h>

namespace seda::sandstorm::lib::http::detail {

/// One try of a call. It stays where it is while a wire has it.
struct Attempt {
  httpClientRequestPtr request;
  httpHeaders traceHeaders;
  bool wasSent = false;  ///< Some of the request may have left.

  // What has come of it.
  std::optional<httpClientError> error{};
  std::string cause{};
  int code = 0;
  httpHeaders headers{};
  std::string body{};
  core::Nanos retryAfter{};
};

/// Carries a client's attempts to their servers. It is called under that client's lock.
class Wire {
 public:
  virtual ~Wire() = default;

  virtual void start(Attempt& attempt) = 0;

  /// It does nothing for one that is over.
  virtual void abort(Attempt& attempt) noexcept = 0;

  /// Does what can be done now, and returns the attempts that are over. `isReadable` says so of its
  /// descriptor.
  virtual std::vector<Attempt*> advance(bool isReadable) = 0;

  /// When to call that at the latest, by the real clock.
  [[nodiscard]] virtual core::TimePoint nextTimeout() const { return core::kNever; }

  /// One that is readable when there is something to do, or none. It must outlive the wire.
  virtual io::Descriptor takeDescriptor() { return io::Descriptor(); }
};

/// Where a test harness puts what stands in for the network, before any client is made.
struct WireStandIn final : core::Service {
  explicit WireStandIn(core::Host& /*host*/) {}

  /// The wire takes the client's lock when it has news.
  std::function<std::unique_ptr<Wire>(std::weak_ptr<io::Endpoint> client)> makeWire;
  std::shared_ptr<io::TestClock> clock;
  std::atomic<bool> hasClients{false};
};

/// It reads the config now, and throws api::ConfigException.
std::function<std::unique_ptr<Wire>()> curlWireMaker(const api::SandstormConfigIF& config,
                                                     const httpClient::Options& options);

}  // namespace seda::sandstorm::lib::http::detail
