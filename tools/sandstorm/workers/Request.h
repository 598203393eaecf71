#pragma once

#include "workers/Link.h"

namespace seda::sandstorm::runner {

/// What a worker has told its supervisor.
struct Request {
  enum class Kind { Garbled, Alive, Bind, Failed, Ready, Release, Stopping };

  /// A plugin that has gone wrong can write to any descriptor, so `body` may be anything.
  static Request read(const nlohmann::json& body);

  Kind kind = Kind::Garbled;
  int type = 0;  ///< These three are of a Bind.
  std::string host{};
  int port = 0;
  int ticket = 0;         ///< Of a Release.
  bool finished = false;  ///< Of a Stopping: the application has called shutdown(0).
  std::string cause{};    ///< Of a Failed.
};

}  // namespace seda::sandstorm::runner
