// A mock of the payment service. A charge takes `millis`. After POST /hang?millis=N it answers none for that
// long.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/lib/http/http.h>

namespace payments {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::core;
using namespace seda::sandstorm::lib::http;
using std::chrono::milliseconds;

class Mock final : public CoroutineHandler {
  void init(ConfigDataIF& config) override {
    cost_ = milliseconds(config.getInt("millis"));
    const auto socket =
        httpServer::create(config.getManager(), config.getStage()->getSink(), config.getInt("port"))
            ->getServerSocket();
    if (const auto failure = socket->getFailure()) throw std::runtime_error(*failure);
    config.getStage()->getLogger().info("taking payments on port ", socket->getLocalPort());
  }

  Task<> handle(EventPtr event) override {
    const auto request = std::dynamic_pointer_cast<httpRequest>(event);
    if (!request) co_return;
    if (request->getPath() == "/hang") {
      hangsUntil_ = ssTimer::now() + milliseconds(std::stoi(request->getQuery("millis").value_or("1000")));
    } else {
      co_await sleepFor(hangsUntil_ - ssTimer::now());
      co_await sleepFor(cost_);
    }
    const auto response = makeEvent<httpOKResponse>("application/json", "{}\n");
    request->getConnection()->enqueue_lossy(makeEvent<httpResponder>(response, request));
  }

  milliseconds cost_{};
  std::chrono::steady_clock::time_point hangsUntil_;
};

}  // namespace payments

SANDSTORM_PLUGIN_CLASS(payments::Mock, "payments.Mock")
