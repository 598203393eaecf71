#include <sandstorm/api/ConfigReaderIF.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/internal/ConfigValues.h>
#include <sandstorm/api/internal/Secrets.h>

namespace seda::sandstorm::api {

template <class Parser, class T>
T ConfigReaderIF::getParsed(std::string_view key, T fallback, Parser parse, std::string_view expected) const {
  const auto text = getString(key);
  if (!text) return fallback;
  if (const auto value = parse(*text)) return *value;
  throw ConfigException(describeKey(key) + " is '" + secrets::hide(*text) + "', but must be " +
                        std::string(expected));
}

std::string ConfigReaderIF::getString(std::string_view key, std::string_view fallback) const {
  return getString(key).value_or(std::string(fallback));
}

int ConfigReaderIF::getInt(std::string_view key, int fallback) const {
  return getParsed(key, fallback, values::parseInt, values::kIntForm);
}

double ConfigReaderIF::getDouble(std::string_view key, double fallback) const {
  return getParsed(key, fallback, values::parseDouble, values::kDoubleForm);
}

bool ConfigReaderIF::getBoolean(std::string_view key, bool fallback) const {
  return getParsed(key, fallback, values::parseBoolean, values::kBooleanForm);
}

std::vector<std::string> ConfigReaderIF::getStringList(std::string_view key,
                                                       std::vector<std::string> fallback) const {
  const auto text = getString(key);
  return text ? values::parseList(*text) : std::move(fallback);
}

}  // namespace seda::sandstorm::api
