#pragma once

#include <sandstorm/lib/aSocket/detail/ConnectionMaker.h>

#include <map>

struct ssl_ctx_st;

namespace seda::sandstorm::lib::aTLS::detail {

class KeptSession;

/// A runtime's certificates and keys. Any thread may call it, and both methods throw api::ConfigException.
class Credentials final : public core::Service {
 public:
  using Maker = std::shared_ptr<const aSocket::detail::ConnectionMaker>;

  explicit Credentials(core::Host& host) : config_(host.getConfig()) {}

  Maker forServer();
  Maker forClientOf(const std::string& host, int port);

 private:
  using Context = std::shared_ptr<ssl_ctx_st>;

  [[nodiscard]] Context makeContext() const;
  [[nodiscard]] std::optional<std::string> findFile(const std::string& key) const;
  [[noreturn]] void reject(const std::string& key, const std::string& expected) const;
  [[nodiscard]] Maker makerFor(Context context, std::optional<std::string> host,
                               std::shared_ptr<KeptSession> kept) const;

  const api::SandstormConfigIF& config_;
  std::mutex mutex_;
  Context server_;
  Context client_;
  std::map<std::pair<std::string, int>, std::shared_ptr<KeptSession>> sessions_;  ///< By host and port.
};

}  // namespace seda::sandstorm::lib::aTLS::detail
