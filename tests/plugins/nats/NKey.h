#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>

namespace test {

/// An Ed25519 key as NATS writes it, for a server that trusts an operator.
class NKey {
 public:
  /// 'O' for an operator, 'A' for an account, 'U' for a user.
  explicit NKey(char role);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] std::string seed() const;

  /// A JWT about `subject`, signed with this key. `claims` are members of a JSON object.
  [[nodiscard]] std::string vouchFor(const NKey& subject, const std::string& claims) const;

 private:
  int role_;
  std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key_;
};

}  // namespace test
