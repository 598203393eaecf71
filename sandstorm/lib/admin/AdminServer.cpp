#include <sandstorm/api/api.h>
#include <sandstorm/core/spi/Report.h>
#include <sandstorm/lib/admin/AdminServer.h>
#include <sandstorm/lib/admin/Json.h>
#include <sandstorm/lib/admin/Metrics.h>
#include <sandstorm/lib/admin/PageFiles.h>
#include <sandstorm/lib/http/http.h>
#include <sandstorm/lib/io/Address.h>

#include <boost/algorithm/string/predicate.hpp>
#include <boost/url/authority_view.hpp>

namespace seda::sandstorm::lib::admin {
namespace {

using Response = std::shared_ptr<http::httpResponse>;

constexpr int kMostConnections = 256;
constexpr std::string_view kText = "text/plain; charset=utf-8";

/// Whether a Host header names this machine's loopback interface. A page from elsewhere can reach that
/// interface by pointing its own name at it, but cannot hide the name. Any port will do, for tunnels.
bool isLoopback(const std::string& host) {
  const auto authority = boost::urls::parse_authority(host);
  if (!authority || authority->has_userinfo()) return false;
  if (authority->host_type() == boost::urls::host_type::ipv4)
    return authority->host_ipv4_address().to_bytes()[0] == 127;
  if (authority->host_type() == boost::urls::host_type::ipv6)
    return authority->host_ipv6_address().is_loopback();
  return boost::iequals(authority->host(), "localhost");
}

class Pages final : public api::EventHandlerIF {
 public:
  explicit Pages(std::function<Overview()> look) : look_(std::move(look)) {}

  void handleEvent(api::EventPtr event) override {
    const auto request = std::dynamic_pointer_cast<http::httpRequest>(event);
    if (!request) return;
    const Response response = answer(*request);
    response->setHeader("Cache-Control", "no-store");
    response->setHeader("X-Content-Type-Options", "nosniff");
    response->setHeader("Content-Security-Policy",
                        "default-src 'self'; img-src data:; frame-ancestors 'none'");
    request->getConnection()->enqueue_lossy(api::makeEvent<http::httpResponder>(response, request));
  }

  std::atomic<bool> localOnly{true};

 private:
  static Response page(int code, std::string_view type, std::string_view text) {
    return std::make_shared<http::httpResponse>(code, type, text);
  }

  Response answer(const http::httpRequest& request) {
    if (localOnly && !isLoopback(request.getHeader("Host").value_or("localhost")))
      return page(403, kText, "This server answers only to localhost and the loopback addresses.\n");
    if (request.getMethod() != "GET" && request.getMethod() != "HEAD")
      return std::make_shared<http::httpWrongMethodResponse>(request, "GET, HEAD");

    const std::string& path = request.getPath();
    if (path == "/metrics")
      return page(200, "text/plain; version=0.0.4; charset=utf-8", renderMetrics(look_()));
    if (path == "/state.json") return page(200, "application/json", renderState(look_()));
    if (path == "/healthz") {
      const Overview::Health health = look_().health();
      return page(health.good ? 200 : 503, kText, health.text);
    }
    if (path == "/graph.dot") {
      const Overview overview = look_();
      return page(200, kText, core::toGraphviz(overview.edges(), overview.stagesWithoutEdges()));
    }
    if (const auto file = findPageFile(path)) return page(200, file->type, file->content);
    return page(404, kText, "There are /, /metrics, /healthz and /graph.dot.\n");
  }

  const std::function<Overview()> look_;
};

core::SandstormConfig ownConfig() {
  return core::SandstormConfig(
      std::vector<std::string>{"global.defaultThreadManager=TPSTM", "global.shutdownTimeout=2000",
                               "global.http.maxBodySize=65536", "global.watchdog.timeout=0"});
}

}  // namespace

AdminServer::AdminServer(const api::SandstormConfigIF& config, const core::Logger& log,
                         std::function<Overview()> look)
    : log_(log.named("admin")), runtime_(ownConfig(), {.log = log_, .unlisted = true}) {
  const auto pages = std::make_shared<Pages>(std::move(look));
  const api::StagePtr stage = runtime_.getManager().createStage("admin", pages, {"queueThreshold=1024"});
  const auto server = http::httpServer::create(runtime_.getManager(), stage->getSink(),
                                               {.port = config.getInt("global.admin.port"),
                                                .maxConnections = kMostConnections,
                                                .bindAddress = config.getString("global.admin.bindAddress")});
  const aSocket::ATcpServerSocket& socket = *server->getServerSocket();
  if (const auto failure = socket.getFailure()) {
    throw std::runtime_error("the admin server " + *failure +
                             "; set global.admin.port to another, or to -1 for none");
  }
  const std::string authority = io::hostAndPort(socket.getLocalAddress(), socket.getLocalPort());
  pages->localOnly = isLoopback(authority);
  url_ = "http://" + authority + "/";
}

void AdminServer::announce() { log_.info("the stages can be watched at ", url_); }

Overview overviewOf(core::Report report) {
  Overview overview;
  overview.workers.push_back(decodeReport(encodeReport(std::move(report))).value());
  overview.phase = overview.workers.front().phase;
  return overview;
}

}  // namespace seda::sandstorm::lib::admin

namespace seda::sandstorm::core {

std::unique_ptr<Admin> startAdminServer(const SandstormConfig& config, const Logger& log,
                                        Admin::Source source) {
  return std::make_unique<lib::admin::AdminServer>(
      config, log, [source = std::move(source)] { return lib::admin::overviewOf(source()); });
}

}  // namespace seda::sandstorm::core
