// An order service: JSON over HTTP, in order for each customer, with a call to another service and a journal.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/lib/aDisk/aDisk.h>
#include <sandstorm/lib/http/http.h>

#include <nlohmann/json.hpp>

namespace orders {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::core;
using namespace seda::sandstorm::lib::http;
using namespace std::chrono_literals;
using nlohmann::json;
using seda::sandstorm::lib::aDisk::AFile;

void answer(const std::shared_ptr<httpRequest>& request, int status, const json& body) {
  const std::string text = body.dump(-1, ' ', false, json::error_handler_t::replace) + "\n";
  const auto response = makeEvent<httpResponse>(status, "application/json", text);
  request->getConnection()->enqueue_lossy(makeEvent<httpResponder>(response, request));
}

struct Order final : KeyedQueueElementIF {
  [[nodiscard]] std::uint64_t getKey() const override { return std::hash<std::string>()(customer); }
  [[nodiscard]] json toJson() const { return {{"customer", customer}, {"number", number}, {"cents", cents}}; }

  std::shared_ptr<httpRequest> request;
  std::string customer;
  std::uint64_t number = 0;  ///< The customer's own, so that an order which is sent twice is charged once.
  std::uint64_t cents = 0;
};

class Door final : public EventHandlerIF {
  void init(ConfigDataIF& config) override {
    checkout_ = config.getManager().getStage("Checkout")->getSink();
    const auto server =
        httpServer::create(config.getManager(), config.getStage()->getSink(), config.getInt("port"));
    if (const auto failure = server->getServerSocket()->getFailure()) throw std::runtime_error(*failure);
    config.getStage()->getLogger().info("listening on port ", server->getServerSocket()->getLocalPort());
  }

  void handleEvent(EventPtr event) override {
    const auto request = std::dynamic_pointer_cast<httpRequest>(event);
    if (!request) return;  // a connection has come or gone
    if (request->getMethod() != "POST" || request->getPath() != "/orders")
      return answer(request, 404, {{"error", "there is only POST /orders"}});
    json body = json::parse(request->getBody(), nullptr, false);
    if (!body.is_object() || !body["customer"].is_string() || !body["number"].is_number_unsigned() ||
        !body["cents"].is_number_unsigned())
      return answer(request, 400, {{"error", "an order needs a customer, a number and cents"}});
    auto order = makeEvent<Order>();
    order->request = request;
    order->customer = body["customer"];
    order->number = body["number"];
    order->cents = body["cents"];
    checkout_->enqueue(std::move(order));
  }

  SinkPtr checkout_;
};

class Checkout final : public CoroutineHandler {
  void init(ConfigDataIF& config) override {
    payments_ = config.requireString("payments");
    client_ = httpClient::create(config.getManager(), {.attemptTimeout = 200ms, .firstRetryDelay = 20ms});
    journal_ = AFile::openForAppend(config.requireString("journal"));
    outcomes_ = CounterMetric(config.getManager(), "orders_total", "Orders, by the status of their answer.");
  }

  Task<> handle(EventPtr event) override {
    const Order& order = *event_cast<Order>(event);
    const int status = co_await charge(order);
    if (status == 201) co_await record(order);
    outcomes_.with({{"status", std::to_string(status)}}).add();
    answer(order.request, status, order.toJson());
  }

  /// Gives the status for the customer.
  Task<int> charge(const Order& order) {
    const auto call =
        std::make_shared<httpClientRequest>("POST", payments_, "application/json", order.toJson().dump());
    call->addHeader("Idempotency-Key", encodeComponent(order.customer) + "/" + std::to_string(order.number));
    try {
      const auto response = co_await client_->fetch(call);
      co_return response->getCode() == 200 ? 201 : response->getCode() == 402 ? 402 : 502;
    } catch (const httpClientException& error) {
      if (error.getError() == httpClientError::Expired) throw;  // the customer has had 504
      co_return 502;
    }
  }

  Task<> record(const Order& order) {
    const auto line = makeEvent<BufferElement>(order.toJson().dump() + "\n");
    co_await journal_->asyncWrite(line);
    co_await journal_->asyncSync();
  }

  std::string payments_;
  std::shared_ptr<httpClient> client_;
  std::shared_ptr<AFile> journal_;
  CounterMetric outcomes_;
};

}  // namespace orders

SANDSTORM_PLUGIN_CLASS(orders::Door, "orders.Door")
SANDSTORM_PLUGIN_CLASS(orders::Checkout, "orders.Checkout")
