#include "Broker.h"

#include <csignal>
#include <nlohmann/json.hpp>

#include "support/Network.h"

namespace test {
namespace {

void check(natsStatus status) {
  if (status != NATS_OK)
    throw std::runtime_error(std::string("the test's NATS client: ") + natsStatus_GetText(status));
}

struct Client {
  explicit Client(const std::string& url) {
    check(natsConnection_ConnectTo(&connection, url.c_str()));
    check(natsConnection_JetStream(&jetStream, connection, nullptr));
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() {
    natsMsg_Destroy(message);
    natsConnection_Close(connection);
    natsSubscription_Destroy(subscription);
    jsCtx_Destroy(jetStream);
    natsConnection_Destroy(connection);
  }

  [[nodiscard]] std::string data() const {
    return {natsMsg_GetData(message), static_cast<std::size_t>(natsMsg_GetDataLength(message))};
  }

  natsConnection* connection = nullptr;
  jsCtx* jetStream = nullptr;
  natsSubscription* subscription = nullptr;
  natsMsg* message = nullptr;
};

}  // namespace

Broker::Broker(Strings options, const std::string& config) : options_(std::move(options)) {
  if (!config.empty()) options_.insert(options_.end(), {"-c", store_.write("server.conf", config)});
  start();
}

void Broker::start() {
  Strings command{"nats-server", "-a", "127.0.0.1", "-p", std::to_string(port_), "-js", "-sd", store_.path()};
  command.insert(command.end(), options_.begin(), options_.end());
  server_.emplace(command, Process::Options{});
  server_->awaitLog("Server is ready");
  port_ = server_->numberAfter("client connections on 127.0.0.1:");
}

void Broker::withoutConsumers(const std::string& stream, const std::function<void()>& action) {
  const auto moveWhileStopped = [this](const std::string& from, const std::string& to) {
    signal(SIGINT);
    server_->wait();
    std::filesystem::rename(store_.path(from), store_.path(to));
    start();
  };
  const std::string consumers = "jetstream/$G/streams/" + stream + "/obs";
  moveWhileStopped(consumers, "aside");
  action();
  moveWhileStopped("aside", consumers);
}

void Broker::publish(const std::string& subject, const std::string& data, const Headers& headers) const {
  Client client(url());
  check(
      natsMsg_Create(&client.message, subject.c_str(), nullptr, data.data(), static_cast<int>(data.size())));
  for (const auto& [name, value] : headers)
    check(natsMsgHeader_Set(client.message, name.c_str(), value.c_str()));
  check(js_PublishMsg(nullptr, client.jetStream, client.message, nullptr, nullptr));
}

void Broker::publishRaw(const std::string& subject, const std::string& block, const std::string& data) const {
  Peer client(port_);
  client.send("CONNECT {\"headers\":true,\"verbose\":false}\r\nHPUB " + subject + " " +
              std::to_string(block.size()) + " " + std::to_string(block.size() + data.size()) + "\r\n" +
              block + data + "\r\nPING\r\n");
  for (std::string heard; !heard.ends_with("PONG");) {
    const std::string next = client.read(1);
    if (next.empty()) throw std::runtime_error("the broker has hung up after: " + heard);
    heard += next;
  }
}

std::string Broker::request(const std::string& subject, const std::string& data) const {
  Client client(url());
  check(natsConnection_RequestString(&client.message, client.connection, subject.c_str(), data.c_str(),
                                     kPatienceMillis));
  return client.data();
}

Broker::Stored Broker::stored(const std::string& stream, std::uint64_t number) const {
  Client client(url());
  check(js_GetMsg(&client.message, client.jetStream, stream.c_str(), number, nullptr, nullptr));
  Stored found{client.data(), {}};
  for (const char* name : {"Sandstorm-Codec", "Sandstorm-Class", "Sandstorm-Cause", "Sandstorm-Deadline",
                           "traceparent", "tracestate"}) {
    if (const char* value = nullptr; natsMsgHeader_Get(client.message, name, &value) == NATS_OK)
      found.headers[name] = value;
  }
  return found;
}

int Broker::messagesIn(const std::string& stream) const {
  return nlohmann::json::parse(request("$JS.API.STREAM.INFO." + stream))
      .value("/state/messages"_json_pointer, -1);
}

ScriptedStream::ScriptedStream(const Broker& broker, const std::string& subject, Answer answer) {
  auto client = std::make_unique<Client>(broker.url());
  check(natsConnection_SubscribeSync(&client->subscription, client->connection, subject.c_str()));
  check(natsConnection_Flush(client->connection));
  thread_ =
      std::jthread([client = std::move(client), answer = std::move(answer)](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          natsMsg_Destroy(std::exchange(client->message, nullptr));
          if (natsSubscription_NextMsg(&client->message, client->subscription, 20) != NATS_OK) continue;
          const char* id = "";
          natsMsgHeader_Get(client->message, "Nats-Msg-Id", &id);
          if (const std::string text = answer(id, client->data()); !text.empty())
            natsConnection_PublishString(client->connection, natsMsg_GetReply(client->message), text.c_str());
        }
      });
}

}  // namespace test
