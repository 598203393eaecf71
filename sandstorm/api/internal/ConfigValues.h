// How config values are spelled. A parser gives nullopt for malformed text.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace seda::sandstorm::api::values {

inline constexpr std::string_view kIntForm = "a whole number of 32 bits, in plain digits";
inline constexpr std::string_view kDoubleForm = "a number such as 2, 0.5 or 1e3";
inline constexpr std::string_view kBooleanForm = "true or false (or yes/no, on/off, 1/0)";

std::optional<int> parseInt(std::string_view text);
std::optional<double> parseDouble(std::string_view text);
std::optional<bool> parseBoolean(std::string_view text);
std::vector<std::string> parseList(std::string_view text);

/// The shortest text that parses back to `value`.
std::string formatDouble(double value);
std::string formatList(const std::vector<std::string>& items);

/// For ASCII, whatever the locale.
bool equalsIgnoringCase(std::string_view left, std::string_view right);

}  // namespace seda::sandstorm::api::values
