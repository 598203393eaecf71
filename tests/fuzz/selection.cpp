// Header lines with ranges and conditions.
#include "../../plugins/haboob/Selection.h"

#include "Fuzz.h"
#include "Requests.h"

void fuzz(std::string_view input) {
  const auto request = parseRequest("GET / HTTP/1.0\r\n" + std::string(input) + "\r\n\r\n", SIZE_MAX).request;
  if (!request) return;
  for (const std::int64_t size : std::initializer_list<std::int64_t>{0, 1, 1000, INT64_MAX}) {
    const auto [status, start, length] = haboob::select(*request, size, "\"tag\"", 784'111'777);
    require(status != 200 || (start == 0 && length == size), "a 200 is not the whole file");
    require(status != 206 || (start >= 0 && length > 0 && length <= size - start),
            "a range is outside the file");
    require(status != 304 || request->getHeader("If-None-Match") || request->getHeader("If-Modified-Since"),
            "a 304 is unasked");
  }
}
