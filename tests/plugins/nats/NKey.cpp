#include "NKey.h"

#include <boost/crc.hpp>

namespace test {
namespace {

constexpr std::size_t kKeyBytes = 32;

unsigned char* bytesOf(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

/// Each letter stands for `width` bits, and there is no padding.
std::string spell(const std::string& bytes, int width, std::string_view alphabet) {
  std::string text;
  unsigned bits = 0;
  int count = 0;
  for (const unsigned char byte : bytes) {
    bits = bits << 8 | byte;
    for (count += 8; count >= width; count -= width)
      text += alphabet[(bits >> (count - width)) % alphabet.size()];
  }
  return count > 0 ? text + alphabet[(bits << (width - count)) % alphabet.size()] : text;
}

std::string base64Url(const std::string& bytes) {
  return spell(bytes, 6, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_");
}

std::string keyText(std::string prefix, const EVP_PKEY* key, decltype(&EVP_PKEY_get_raw_public_key) read) {
  std::string raw(kKeyBytes, '\0');
  std::size_t size = raw.size();
  read(key, bytesOf(raw), &size);
  prefix += raw;
  const unsigned sum = boost::crc<16, 0x1021, 0, 0, false, false>(prefix.data(), prefix.size());
  return spell(prefix + static_cast<char>(sum) + static_cast<char>(sum >> 8), 5,
               "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567");
}

}  // namespace

NKey::NKey(char role)
    : role_(role - 'A'), key_(EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free) {}

std::string NKey::name() const {
  return keyText({static_cast<char>(role_ << 3)}, key_.get(), EVP_PKEY_get_raw_public_key);
}

std::string NKey::seed() const {
  return keyText({static_cast<char>(('S' - 'A') << 3 | role_ >> 2), static_cast<char>(role_ << 6)},
                 key_.get(), EVP_PKEY_get_raw_private_key);
}

std::string NKey::vouchFor(const NKey& subject, const std::string& claims) const {
  std::string token = base64Url(R"({"typ":"JWT","alg":"ed25519-nkey"})") + "." +
                      base64Url(R"({"iss":")" + name() + R"(","sub":")" + subject.name() +
                                R"(","nats":{"version":2,)" + claims + "}}");
  std::string signature(2 * kKeyBytes, '\0');
  std::size_t size = signature.size();
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> signer(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestSignInit(signer.get(), nullptr, nullptr, nullptr, key_.get());
  EVP_DigestSign(signer.get(), bytesOf(signature), &size, bytesOf(token), token.size());
  return token + "." + base64Url(signature);
}

}  // namespace test
