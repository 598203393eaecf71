#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace seda::sandstorm::api {

/// The typed getters that ConfigDataIF and SandstormConfigIF share. An implementation supplies getString().
///
/// A missing key gives the fallback. A value that is there but malformed throws ConfigException.
class ConfigReaderIF {
 public:
  virtual ~ConfigReaderIF() = default;

  /// A key without a value holds "", which differs from a missing key.
  [[nodiscard]] virtual std::optional<std::string> getString(std::string_view key) const = 0;
  [[nodiscard]] std::string getString(std::string_view key, std::string_view fallback) const;

  [[nodiscard]] bool contains(std::string_view key) const { return getString(key).has_value(); }

  /// Decimal, 32 bits, with an optional sign.
  [[nodiscard]] int getInt(std::string_view key, int fallback = -1) const;

  /// Finite; `1e3` and Java's `1.5f` are accepted.
  [[nodiscard]] double getDouble(std::string_view key, double fallback = -1.0) const;

  /// true/false, yes/no, on/off or 1/0, in any letter case.
  [[nodiscard]] bool getBoolean(std::string_view key, bool fallback = false) const;

  /// The value, split at spaces.
  [[nodiscard]] std::vector<std::string> getStringList(std::string_view key,
                                                       std::vector<std::string> fallback = {}) const;

 protected:
  /// How an error message refers to `key`.
  [[nodiscard]] virtual std::string describeKey(std::string_view key) const { return std::string(key); }

 private:
  template <class Parser, class T>
  T getParsed(std::string_view key, T fallback, Parser parse, std::string_view expected) const;
};

}  // namespace seda::sandstorm::api
