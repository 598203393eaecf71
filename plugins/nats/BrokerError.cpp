#include "BrokerError.h"

namespace seda::sandstorm::nats {

void check(natsStatus status, const std::string& action, bool detailed) {
  if (status == NATS_OK) return;
  natsStatus last = NATS_OK;
  const char* detail = nats_GetLastError(&last);
  std::string text = natsStatus_GetText(status);
  if ((detailed || status == NATS_SSL_ERROR) && last == status && detail != nullptr) {
    text = detail;
    text.erase(0, text.starts_with('(') ? text.find("): ") + 3 : 0);  // its source file and line
  }
  if (text.empty()) text = natsStatus_GetText(status);
  if (status == NATS_NO_RESPONDERS) text = "nothing answers; is JetStream enabled (nats-server -js)?";
  throw BrokerError(action + ": " + text);
}

}  // namespace seda::sandstorm::nats
