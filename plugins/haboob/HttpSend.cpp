#include "Haboob.h"
#include "Statistics.h"

namespace haboob {

/// Puts every stage's replies on their connections.
class HttpSend final : public api::EventHandlerIF, public SendStatistics {
 public:
  void init(api::ConfigDataIF& config) override { maxRequests_ = readLimit(config, "maxRequests"); }

  void handleEvent(api::EventPtr event) override {
    auto* responder = api::event_cast<http::httpResponder>(event);
    if (responder == nullptr) throw api::UnknownEventException("HttpSend got " + event->toString());
    const int status = responder->getResponse()->getCode();
    if (status >= 400) ++(status == http::httpResponse::RESPONSE_SERVICE_UNAVAILABLE ? refusals : errors);
    if (maxRequests_ > 0 && responder->getRequest() &&
        responder->getRequest()->getSequenceNumber() >= maxRequests_)
      responder->setShouldClose();
    const api::SinkPtr connection = responder->getConnection();
    connection->enqueue_lossy(std::move(event));  // it refuses only if the client has gone
  }

 private:
  int maxRequests_ = -1;
};

}  // namespace haboob

SANDSTORM_PLUGIN_CLASS(haboob::HttpSend, "seda.apps.Haboob.http.HttpSend")
