// What the harness makes to play either end of an HTTP connection.
#pragma once

#include <sandstorm/core/spi/Host.h>
#include <sandstorm/lib/io/TestClock.h>
#include <sandstorm/testing/HttpExchange.h>
#include <sandstorm/testing/HttpPeer.h>

namespace seda::sandstorm::testing::detail {

/// With a null `sink`, the exchange keeps the request.
std::unique_ptr<HttpExchange> makeExchange(core::Host& host, std::shared_ptr<lib::io::TestClock> clock,
                                           api::SinkPtr sink, lib::http::httpClientRequestPtr request);

class StandInPeer : public HttpPeer {
 public:
  static std::shared_ptr<StandInPeer> create();

  /// Throws TestFailure if the runtime has a client already. `report` is called in a catch block, for what
  /// the test's server has thrown.
  virtual void install(core::Host& host, std::shared_ptr<lib::io::TestClock> clock,
                       std::function<void()> report) = 0;
};

}  // namespace seda::sandstorm::testing::detail
