// A message's block of headers, and a stream's answer to a publish.
#include <nlohmann/json.hpp>

#include "../../plugins/nats/Headers.h"
#include "../../plugins/nats/PublishAnswer.h"
#include "Fuzz.h"

using namespace seda::sandstorm::nats;

void fuzz(std::string_view input) {
  const Headers headers(input);
  std::string written = "NATS/1.0\r\nEmpty: \r\n";
  for (const auto& [name, value] : headers.fields())
    written.append(name).append(": ").append(value).append("\r\n");
  const Headers again(written);
  require(again.fields().size() == headers.fields().size(), "a header has come or gone");
  for (const auto& field : headers.fields())
    require(again[field.name] == headers[field.name], "a value has changed");

  const bool stored = PublishAnswer::read(input).kind == PublishAnswer::Kind::Stored;
  if (const auto answer = nlohmann::json::parse(input, nullptr, false); stored && answer.is_object())
    require(answer.contains("seq") && answer["seq"] != 0 && !answer.contains("error"),
            "a refusal counts as stored");
}
