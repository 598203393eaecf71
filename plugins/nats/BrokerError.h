#pragma once

#include <nats/nats.h>

#include <stdexcept>
#include <string>

namespace seda::sandstorm::nats {

/// Its text holds no credential.
class BrokerError : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

/// Throws BrokerError unless all is well. nats.c's detailed text can quote the URL, so ask for it only where
/// it cannot.
void check(natsStatus status, const std::string& action, bool detailed = false);

/// Calls a function of nats.c that returns an object through its first argument.
template <class Object, class Call, class... Arguments>
Object make(const std::string& action, bool detailed, Call call, Arguments... arguments) {
  typename Object::pointer made = nullptr;
  const natsStatus status = call(&made, arguments...);
  Object owned(made);
  check(status, action, detailed);
  return owned;
}

}  // namespace seda::sandstorm::nats
