// A request, down to the file that its path names and the values in its query.
#include "../../plugins/haboob/DocumentRoot.h"
#include "Fuzz.h"
#include "Requests.h"

void fuzz(std::string_view input) {
  const auto request = parseRequest(input, input.size()).request;
  const auto inPieces = parseRequest(input, 1 + input.size() % 7).request;
  require((request == nullptr) == (inPieces == nullptr), "it matters how the input is cut");
  if (!request) return;
  require(request->getHeaders() == inPieces->getHeaders() && request->getBody() == inPieces->getBody(),
          "the pieces differ");
  for (const std::string& key : request->getQueryKeys())
    require(request->getQuery(key).has_value(), "a key has no value");

  const std::optional<std::string> name = haboob::normalise(request->getPath());
  if (!name) return;
  require(name->starts_with('/') && haboob::normalise(*name) == name, "the name is not normal");
  for (const char* part : {"/../", "/./", "//"})
    require((*name + (name->ends_with('/') ? "" : "/")).find(part) == std::string::npos,
            "the name can climb");
  require(name->find("/.") == std::string::npos || haboob::isHidden(*name) ||
              name->find("/.well-known") != std::string::npos,
          "a dot file is not hidden");
  const auto again = parseRequest("GET " + haboob::http::encodePath(*name) + " HTTP/1.0\r\n\r\n", SIZE_MAX);
  require(again.request ? again.request->getPath() == *name : again.refusal != 400,
          "a redirect would lead elsewhere");
}
