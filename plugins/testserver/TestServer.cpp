#include <sandstorm/api/api.h>
#include <sandstorm/lib/http/http.h>

namespace testserver {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::lib::http;

/// The least that a web server needs. It answers every request on `port` with a page that describes it.
class TestServer final : public EventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    const auto server =
        httpServer::create(config.getManager(), config.getStage()->getSink(), config.getInt("port", 8080));
    if (const auto failure = server->getServerSocket()->getFailure()) throw std::runtime_error(*failure);
    config.getStage()->getLogger().info("serving HTTP on port ", server->getServerSocket()->getLocalPort());
  }

  void handleEvent(EventPtr event) override {
    const auto* request = event_cast<httpRequest>(event);
    if (request == nullptr) return;
    const std::string page =
        "<!doctype html>\n<title>TestServer</title>\n<p>Hello from Sandstorm. You sent " +
        escapeHtml(request->toString()) + ", with a body of " + std::to_string(request->getBody().size()) +
        " bytes.</p>\n";
    request->getConnection()->enqueue_lossy(
        makeEvent<httpResponder>(makeEvent<httpOKResponse>("text/html", page), request));
  }
};

}  // namespace testserver

SANDSTORM_PLUGIN_CLASS(testserver::TestServer, "TestServer")
