#include <sandstorm/core/request/TraceContext.h>

#include <algorithm>
#include <boost/algorithm/string/join.hpp>
#include <charconv>
#include <format>
#include <vector>

namespace seda::sandstorm::core {
namespace {

constexpr std::size_t kParentLength = 55;

// The specification's limits. A longer state may be cut, by whole members and the long ones first.
constexpr std::size_t kMostMembers = 32;
constexpr std::size_t kLongestKeyOrValue = 256;
constexpr std::size_t kLongestState = 512;
constexpr std::size_t kLongMember = 128;

std::string_view withoutBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

/// Capital letters are not allowed.
std::optional<std::uint64_t> parseHex(std::string_view digits) {
  if (digits.find_first_not_of("0123456789abcdef") != std::string_view::npos) return std::nullopt;
  std::uint64_t value = 0;
  std::from_chars(digits.begin(), digits.end(), value, 16);
  return value;
}

bool isStateMember(std::string_view member) {
  constexpr std::string_view kFirst = "abcdefghijklmnopqrstuvwxyz0123456789";
  constexpr std::string_view kRest = "abcdefghijklmnopqrstuvwxyz0123456789_-*/@";
  const std::size_t equals = member.find('=');
  if (equals == std::string_view::npos) return false;
  const std::string_view key = member.substr(0, equals);
  const std::string_view value = member.substr(equals + 1);
  return !key.empty() && !value.empty() && std::max(key.size(), value.size()) <= kLongestKeyOrValue &&
         kFirst.contains(key.front()) && key.find_first_not_of(kRest) == std::string_view::npos &&
         std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~' && c != '='; });
}

std::string cleanState(std::string_view text) {
  std::vector<std::string> members;
  std::size_t length = 0;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find(','), text.size());
    const std::string_view member = withoutBlanks(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (member.empty()) continue;
    if (!isStateMember(member) || members.size() == kMostMembers) return "";
    const std::string_view key = member.substr(0, member.find('=') + 1);
    if (std::ranges::any_of(members, [&](const std::string& other) { return other.starts_with(key); }))
      continue;
    members.emplace_back(member);
    length += member.size() + 1;
  }
  while (length > kLongestState + 1) {
    const auto isLong = [](const std::string& member) { return member.size() > kLongMember; };
    const auto lastLong = std::find_if(members.rbegin(), members.rend(), isLong);
    const auto dropped = std::prev(lastLong != members.rend() ? lastLong.base() : members.end());
    length -= dropped->size() + 1;
    members.erase(dropped);
  }
  return boost::join(members, ",");
}

}  // namespace

std::optional<TraceContext> TraceContext::parse(std::string_view traceParent, std::string_view traceState) {
  const std::string_view text = withoutBlanks(traceParent);
  if (text.size() < kParentLength || text[2] != '-' || text[35] != '-' || text[52] != '-')
    return std::nullopt;
  const auto version = parseHex(text.substr(0, 2));
  const auto high = parseHex(text.substr(3, 16));
  const auto low = parseHex(text.substr(19, 16));
  const auto parent = parseHex(text.substr(36, 16));
  const auto flags = parseHex(text.substr(53, 2));
  if (!version || !high || !low || !parent || !flags) return std::nullopt;
  if (*version == 0xff || (*high | *low) == 0 || *parent == 0) return std::nullopt;
  // A later version may add fields. A comma comes from a second header.
  if (text.size() > kParentLength && (*version == 0 || text[kParentLength] != '-' || text.contains(',')))
    return std::nullopt;
  return TraceContext{{*high, *low}, *parent, (*flags & 1) != 0, cleanState(traceState)};
}

TraceContext TraceContext::begin() { return {.id = {randomId(), randomId()}}; }

std::string TraceContext::idText() const { return std::format("{:016x}{:016x}", id[0], id[1]); }

std::string TraceContext::traceParent(SpanId span) const {
  return std::format("00-{}-{:016x}-{:02d}", idText(), span, sampled);
}

std::string spanIdText(SpanId span) { return span != 0 ? std::format("{:016x}", span) : ""; }

}  // namespace seda::sandstorm::core
