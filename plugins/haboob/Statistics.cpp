#include "Statistics.h"

#include <sandstorm/lib/http/httpText.h>

namespace haboob {

std::string statisticsPage(const RecvStatistics& recv, const SendStatistics* send,
                           const CacheStatistics* cache, const std::string& notice) {
  std::string page =
      "<!doctype html>\n<meta name=viewport content=\"width=device-width\">\n<title>Haboob "
      "statistics</title>\n"
      "<style>body{font:16px system-ui;max-width:26em;margin:3em auto;padding:0 1em}table{width:100%}"
      "th{font-weight:normal;text-align:left}td{text-align:right}</style>\n<h1>Haboob "
      "statistics</h1>\n<table>\n";
  const auto row = [&](const std::string& label, const Counter& value) {
    page += "<tr><th>" + label + "</th><td>" + std::to_string(value.load()) + "</td></tr>\n";
  };
  row("Total requests", recv.requests);
  if (send != nullptr) {
    row("Errors", send->errors);
    row("Refused as too busy", send->refusals);
  }
  row("Open connections", recv.openConnections);
  row("Total connections", recv.connections);
  if (cache != nullptr) {
    row("Cache hits", cache->hits);
    row("Cache misses", cache->misses);
    row("Files read", cache->fileReads);
    row("Files in the cache", cache->files);
    row("Bytes in the cache", cache->bytes);
  }
  return page + "</table>\n<p>" + seda::sandstorm::lib::http::escapeHtml(notice) + "</p>\n";
}

}  // namespace haboob
