// The whole of seda::sandstorm::lib::http: an HTTP/1.1 server whose requests are events, and a client.
// docs/io.md and docs/http-client.md have examples, and the limits.
#pragma once

#include <sandstorm/lib/http/httpClient.h>
#include <sandstorm/lib/http/httpConnection.h>
#include <sandstorm/lib/http/httpRequestHandlerIF.h>
#include <sandstorm/lib/http/httpResponder.h>
#include <sandstorm/lib/http/httpResponses.h>
#include <sandstorm/lib/http/httpServer.h>
#include <sandstorm/lib/http/httpText.h>
