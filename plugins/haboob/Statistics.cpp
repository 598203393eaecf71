#include "Statistics.h"

#include <sandstorm/lib/http/httpText.h>

#include <cstdlib>

namespace haboob {

std::string statisticsPage(const RecvStatistics& recv, const SendStatistics* send,
                           const CacheStatistics* cache, const std::string& notice) {
  using seda::sandstorm::lib::http::escapeHtml;
  const char* worker = std::getenv("SANDSTORM_WORKER");
  const std::string title =
      "Haboob statistics" + (worker != nullptr ? " of worker " + escapeHtml(worker) : "");
  std::string page =
      "<!doctype html>\n<meta name=viewport content=\"width=device-width\">\n"
      "<link rel=icon href=\"data:,\">\n"  // or looking at the errors might add one
      "<style>body{font:16px system-ui;max-width:26em;margin:3em auto;padding:0 1em}table{width:100%}"
      "th{font-weight:normal;text-align:left}td{text-align:right}</style>\n";
  page += "<title>" + title + "</title>\n<h1>" + title + "</h1>\n";
  if (worker != nullptr) {
    page +=
        "<p>These are not the server's totals. Each worker counts for itself, and another connection may "
        "reach another. The live view adds up all workers.</p>\n";
  }
  page += "<table>\n";
  const auto row = [&](const std::string& label, const Counter& value) {
    page += "<tr><th>" + label + "</th><td>" + std::to_string(value.load()) + "</td></tr>\n";
  };
  row(worker != nullptr ? "Requests" : "Total requests", recv.requests);
  if (send != nullptr) {
    row("Errors", send->errors);
    row("Refused as too busy", send->refusals);
  }
  row("Open connections", recv.openConnections);
  row(worker != nullptr ? "Connections" : "Total connections", recv.connections);
  if (cache != nullptr) {
    row("Cache hits", cache->hits);
    row("Cache misses", cache->misses);
    row("Files read", cache->fileReads);
    row("Files in the cache", cache->files);
    row("Bytes in the cache", cache->bytes);
  }
  return page + "</table>\n<p>" + escapeHtml(notice) + "</p>\n<p><a href=\"?live\">The live view</a></p>\n";
}

}  // namespace haboob
