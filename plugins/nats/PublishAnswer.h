#pragma once

#include <string>

namespace seda::sandstorm::nats {

/// What a stream has said to a publish.
struct PublishAnswer {
  enum class Kind {
    Stored,    ///< It has a sequence number.
    Refused,   ///< This publish has not been stored. A later one may be.
    TooLarge,  ///< No later one will be.

    /// The stream knows the message id, but has no message for it. A replicated stream says so while it is
    /// still storing the first publish. In nats-server 2.10 and 2.11 it also says so for the id of a publish
    /// that it has refused, until it forgets that id.
    IdTaken,

    Unrelated,  ///< It comes from a plain subscriber that answers requests.
  };

  static PublishAnswer read(std::string_view text);

  Kind kind;
  std::string cause{};
};

}  // namespace seda::sandstorm::nats
