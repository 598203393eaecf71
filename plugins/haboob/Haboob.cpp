#include "Haboob.h"

namespace haboob {

void Replier::send(api::EventPtr responder, api::SinkIF& connection) const {
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused event is not moved from
  if (!sink_->enqueue_lossy(std::move(responder))) connection.enqueue_lossy(std::move(responder));
}

void Replier::send(const http::httpRequest& request, http::ResponsePtr response, bool sendHeader) const {
  send(api::makeEvent<http::httpResponder>(std::move(response), request, false, sendHeader),
       *request.getConnection());
}

void Replier::sendStatus(const http::httpRequest& request, int status, std::string_view reason) const {
  send(request, api::makeEvent<http::httpStatusResponse>(status, request, reason));
}

void Replier::forward(api::SinkIF& sink, api::EventPtr request) const {
  if (sink.enqueue_lossy(std::move(request))) return;
  // NOLINTNEXTLINE(bugprone-use-after-move): a refused event is not moved from
  sendStatus(*api::event_cast<http::httpRequest>(request), 503,
             "The server is too busy for this. Try again shortly.");
}

bool Replier::requireGet(const http::httpRequest& request) const {
  const int method = request.getRequest();
  if (method == http::httpRequest::REQUEST_GET || method == http::httpRequest::REQUEST_HEAD) return true;
  send(request, api::makeEvent<http::httpWrongMethodResponse>(request, "GET, HEAD"));
  return false;
}

void rejectInitarg(const api::ConfigDataIF& config, const std::string& key, const std::string& why) {
  throw api::ConfigException(key + " is '" + config.getString(key, "") + "', " + why);
}

int readLimit(const api::ConfigDataIF& config, const std::string& key, int least) {
  const int limit = config.getInt(key);
  if (limit != -1 && limit < least)
    rejectInitarg(config, key, "but must be -1 or at least " + std::to_string(least));
  return limit;
}

std::vector<std::string> helperSettings(int threads) {
  const std::string count = std::to_string(threads);
  return {"rtController.enable=false", "threadPool.initialThreads=" + count, "threadPool.minThreads=1",
          "threadPool.maxThreads=" + count, "threadPool.sizeController.enable=false"};
}

}  // namespace haboob
