#pragma once

#include "Haboob.h"

namespace haboob {

/// A redirect to the admin server, or a page that says why there can be none.
http::ResponsePtr leadToLiveView(const api::SandstormConfigIF& config, const http::httpRequest& request);

}  // namespace haboob
