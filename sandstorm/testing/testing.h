#pragma once

// For testing handlers, with any test framework.

#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/testing/Harness.h>
#include <sandstorm/testing/HttpExchange.h>
#include <sandstorm/testing/HttpPeer.h>
#include <sandstorm/testing/StandIn.h>
