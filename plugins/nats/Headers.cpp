#include "Headers.h"

#include <algorithm>
#include <cctype>

namespace seda::sandstorm::nats {
namespace {

constexpr std::string_view kVersion = "NATS/1.0";

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return text.substr(0, text.find_last_not_of(blanks) + 1);
}

/// A line that begins with a blank continues the one before it.
std::string_view takeLine(std::string_view& block) {
  std::size_t end = block.find('\n');
  while (end < block.size() - 1 && (block[end + 1] == ' ' || block[end + 1] == '\t'))
    end = block.find('\n', end + 1);
  const std::string_view line = block.substr(0, end);
  block.remove_prefix(std::min(line.size() + 1, block.size()));
  return line;
}

}  // namespace

Headers::Headers(std::string_view block) {
  if (block.starts_with(kVersion)) status_ = trimmed(takeLine(block).substr(kVersion.size()));
  while (!block.empty()) {
    const std::string_view line = takeLine(block);
    const std::size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const Field field{trimmed(line.substr(0, colon)), trimmed(line.substr(colon + 1))};
    const bool named = !field.name.empty() &&
                       std::ranges::all_of(field.name, [](unsigned char c) { return c > ' ' && c <= '~'; });
    if (named && !field.value.empty()) fields_.push_back(field);
  }
}

std::string_view Headers::operator[](std::string_view name) const {
  const auto found = std::ranges::find(fields_, name, &Field::name);
  return found != fields_.end() ? found->value : std::string_view();
}

std::string_view Headers::inAnyCase(std::string_view name) const {
  const auto found = std::ranges::find_if(fields_, [&](const Field& field) {
    return std::ranges::equal(field.name, name, {}, [](unsigned char c) { return std::tolower(c); });
  });
  return found != fields_.end() ? found->value : std::string_view();
}

}  // namespace seda::sandstorm::nats
