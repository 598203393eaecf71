#include "PublishAnswer.h"

#include <nlohmann/json.hpp>

namespace seda::sandstorm::nats {
namespace {

// JetStream's error codes.
constexpr int kMessageTooLarge = 10054;
constexpr int kHeadersTooLarge = 10097;
constexpr int kIdInProcess = 10158;

/// Parsing every acknowledgement as JSON would cost as much as all the rest of a publish.
bool isPlainAcknowledgement(std::string_view text) {
  if (!text.starts_with(R"({"stream":")") || !text.ends_with('}')) return false;
  text.remove_suffix(1);
  const std::size_t number = text.find_last_not_of("0123456789") + 1;
  return number < text.size() && text[number] != '0' && text.substr(0, number).ends_with(R"("seq":)") &&
         text.find('{', 1) == std::string_view::npos;
}

}  // namespace

PublishAnswer PublishAnswer::read(std::string_view text) {
  if (isPlainAcknowledgement(text)) return {Kind::Stored};
  try {
    const auto answer = nlohmann::json::parse(text);
    if (const auto error = answer.find("error"); error != answer.end()) {
      const nlohmann::json given = error->value("err_code", nlohmann::json());
      const std::uint64_t code = given.is_number_unsigned() ? given.get<std::uint64_t>() : 0;
      const Kind kind = code == kMessageTooLarge || code == kHeadersTooLarge ? Kind::TooLarge
                        : code == kIdInProcess                               ? Kind::IdTaken
                                                                             : Kind::Refused;
      return {kind, error->value("description", "no reason is given")};
    }
    if (const nlohmann::json& number = answer.at("seq");
        number.is_number_unsigned() && answer.contains("stream"))
      return number != 0 ? PublishAnswer{Kind::Stored} : PublishAnswer{Kind::IdTaken, "its id is taken"};
  } catch (const nlohmann::json::exception&) {  // it has the form of no answer that a stream gives
  }
  return {Kind::Unrelated, "what has answered is no stream"};
}

}  // namespace seda::sandstorm::nats
