#pragma once

#include <sandstorm/lib/http/httpRequest.h>
#include <sandstorm/lib/http/httpResponse.h>

namespace seda::sandstorm::lib::http {

/// A dynamic page for Haboob. Offer it with SANDSTORM_PLUGIN_CLASS, from any plugin. An object serves one
/// request at a time: there are as many as the page's stage has had threads. It may block.
class httpRequestHandlerIF {
 public:
  virtual ~httpRequestHandlerIF() = default;

  /// If it throws or returns null, the client gets 500, and the cause is logged.
  virtual ResponsePtr handleRequest(const httpRequest& request) = 0;
};

}  // namespace seda::sandstorm::lib::http
