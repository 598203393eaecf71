#pragma once

#include "Haboob.h"

namespace haboob {

/// What a request's conditions and range ask for.
struct Selection {
  int status = 200;  ///< Or 206, 304, 412 or 416.
  std::int64_t start = 0;
  std::int64_t length = 0;
};

/// `etag` is a strong tag, with its quotes.
Selection select(const http::httpRequest& request, std::int64_t size, const std::string& etag,
                 std::time_t lastModified);

}  // namespace haboob
