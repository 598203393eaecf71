#include "LiveViewLink.h"

#include <format>

namespace haboob {
namespace {

/// A redirect that browsers do not remember, as the port may change.
constexpr int kFound = 302;

/// On every interface, the admin server is wherever the client has found Haboob.
std::string hostFor(const std::string& bindAddress, const http::httpRequest& request) {
  if (!bindAddress.empty() && bindAddress != "0.0.0.0" && bindAddress != "::")
    return bindAddress.contains(':') ? "[" + bindAddress + "]" : bindAddress;
  const std::string host = request.getHeader("Host").value_or("localhost");
  return host.ends_with(']') ? host : host.substr(0, host.rfind(':'));
}

}  // namespace

http::ResponsePtr leadToLiveView(const api::SandstormConfigIF& config, const http::httpRequest& request) {
  const int port = config.getInt("global.admin.port");
  if (port <= 0) {
    return api::makeEvent<http::httpOKResponse>(
        "text/plain; charset=utf-8", port == 0 ? "The live view is on a port that the server's log gives.\n"
                                               : "The live view is off. global.admin.port turns it on.\n");
  }
  const std::string url =
      std::format("http://{}:{}/", hostFor(config.getString("global.admin.bindAddress", ""), request), port);
  const auto response = api::makeEvent<http::httpStatusResponse>(kFound, "The live view is at " + url);
  response->setHeader("Location", url);
  return response;
}

}  // namespace haboob
