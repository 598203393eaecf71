#include <sandstorm/api/internal/ConfigValues.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/join.hpp>
#include <charconv>
#include <cmath>

namespace seda::sandstorm::api::values {
namespace {

template <class T>
std::optional<T> parseNumber(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::optional<int> parseInt(std::string_view text) { return parseNumber<int>(text); }

std::optional<double> parseDouble(std::string_view text) {
  if (!text.empty() && std::string_view("fFdD").contains(text.back())) {
    text.remove_suffix(1);
  }
  const auto value = parseNumber<double>(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<bool> parseBoolean(std::string_view text) {
  for (const std::string_view word : {"true", "yes", "on", "1"}) {
    if (equalsIgnoringCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "no", "off", "0"}) {
    if (equalsIgnoringCase(text, word)) return false;
  }
  return std::nullopt;
}

std::vector<std::string> parseList(std::string_view text) {
  std::vector<std::string> items;
  for (auto start = text.find_first_not_of(' '); start != std::string_view::npos;) {
    const auto end = text.find(' ', start);
    items.emplace_back(text.substr(start, end - start));
    start = text.find_first_not_of(' ', end);
  }
  return items;
}

std::string formatDouble(double value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

std::string formatList(const std::vector<std::string>& items) { return boost::algorithm::join(items, " "); }

bool equalsIgnoringCase(std::string_view left, std::string_view right) {
  // Boost's asks a locale about each letter, which would be most of the time that a stage takes to start.
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(left, right, {}, lower, lower);
}

}  // namespace seda::sandstorm::api::values
