// What Haboob's stages share.
#pragma once

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/lib/http/http.h>

namespace haboob {

namespace api = seda::sandstorm::api;
namespace core = seda::sandstorm::core;
namespace http = seda::sandstorm::lib::http;

using Clock = std::chrono::steady_clock;
using RequestPtr = std::shared_ptr<const http::httpRequest>;

inline const std::string kRecvStage = "HttpRecv";
inline const std::string kSendStage = "HttpSend";
inline const std::string kCacheStage = "CacheStage";
inline const std::string kDynamicStage = "DynamicHttp";
inline const std::string kBottleneckStage = "BottleneckStage";

/// A stage's way to HttpSend.
class Replier {
 public:
  Replier() = default;
  explicit Replier(const api::ConfigDataIF& config)
      : sink_(config.getManager().getStage(kSendStage)->getSink()) {}

  /// If HttpSend has no room, the reply goes straight to the connection: dropping it would save nothing.
  void send(const http::httpRequest& request, http::ResponsePtr response, bool sendHeader = true) const;

  void sendStatus(const http::httpRequest& request, int status, std::string_view reason) const;

  /// Passes the request on, or answers 503.
  void forward(api::SinkIF& sink, api::EventPtr request) const;

  /// Answers 405 or 501, unless it is a GET or a HEAD. Returns whether it is.
  [[nodiscard]] bool requireGet(const http::httpRequest& request) const;

 private:
  void send(api::EventPtr responder, api::SinkIF& connection) const;

  api::SinkPtr sink_;
};

/// The handler of the stage `name`, or null if there is no such stage or it is not a Handler.
template <class Handler>
std::shared_ptr<Handler> findHandler(api::ManagerIF& manager, const std::string& name) {
  try {
    return std::dynamic_pointer_cast<Handler>(manager.getStage(name)->getWrapper()->getEventHandler());
  } catch (const api::NoSuchStageException&) {
    return nullptr;
  }
}

/// An initarg that is a limit: -1 if it is absent or says so. Throws ConfigException below `least`.
int readLimit(const api::ConfigDataIF& config, const std::string& key, int least = 1);

[[noreturn]] void rejectInitarg(const api::ConfigDataIF& config, const std::string& key,
                                const std::string& why);

/// Initargs for a stage that Haboob makes for work that has been admitted already.
std::vector<std::string> helperSettings(int threads);

}  // namespace haboob
