#include "workers/Request.h"

#include <climits>

namespace seda::sandstorm::runner {

Request Request::read(const nlohmann::json& body) try {
  const auto number = [&](const char* key, int most) {
    const nlohmann::json& value = body.at(key);
    if (!value.is_number_unsigned() || value.get<std::uint64_t>() > static_cast<std::uint64_t>(most))
      throw std::out_of_range(key);
    return value.get<int>();
  };
  const nlohmann::json& kind = body.at("kind");
  if (kind == "alive") return {Kind::Alive};
  if (kind == "ready") return {Kind::Ready};
  if (kind == "bind")
    return {.kind = Kind::Bind,
            .type = number("type", INT_MAX),
            .host = body.at("host"),
            .port = number("port", 65535)};
  if (kind == "release") return {.kind = Kind::Release, .ticket = number("ticket", INT_MAX)};
  if (kind == "stopping") return {.kind = Kind::Stopping, .finished = body.at("finished")};
  if (kind == "failed") return {.kind = Kind::Failed, .cause = body.at("cause")};
  return {};
} catch (const std::exception&) {
  return {};
}

}  // namespace seda::sandstorm::runner
