#include <sandstorm/lib/admin/PageFiles.h>

// Defines `symbol` as the text of `file`.
#define SANDSTORM_EMBED(symbol, file)                                                   \
  asm(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
  extern "C"                                                                            \
      [[gnu::visibility("hidden")]] const char symbol[]  // NOLINT(*-avoid-c-arrays,*-macro-parentheses)

SANDSTORM_EMBED(kPageHtml, SANDSTORM_PAGE_DIR "/index.html");
SANDSTORM_EMBED(kPageStyle, SANDSTORM_PAGE_DIR "/page.css");
SANDSTORM_EMBED(kPageScript, SANDSTORM_PAGE_DIR "/page.js");
SANDSTORM_EMBED(kRatesScript, SANDSTORM_PAGE_DIR "/rates.js");
SANDSTORM_EMBED(kFormatScript, SANDSTORM_PAGE_DIR "/format.js");
SANDSTORM_EMBED(kLayoutScript, SANDSTORM_PAGE_DIR "/layout.js");
SANDSTORM_EMBED(kGraphScript, SANDSTORM_PAGE_DIR "/graph.js");
SANDSTORM_EMBED(kCardsScript, SANDSTORM_PAGE_DIR "/cards.js");
SANDSTORM_EMBED(kTracesScript, SANDSTORM_PAGE_DIR "/traces.js");
SANDSTORM_EMBED(kOwnMetricsScript, SANDSTORM_PAGE_DIR "/own-metrics.js");
SANDSTORM_EMBED(kChartLibrary, SANDSTORM_CHART_JS);

namespace seda::sandstorm::lib::admin {

std::optional<PageFile> findPageFile(std::string_view path) {
  constexpr std::string_view script = "text/javascript; charset=utf-8";
  if (path == "/") return PageFile{"text/html; charset=utf-8", kPageHtml};
  if (path == "/page.css") return PageFile{"text/css; charset=utf-8", kPageStyle};
  if (path == "/page.js") return PageFile{script, kPageScript};
  if (path == "/rates.js") return PageFile{script, kRatesScript};
  if (path == "/format.js") return PageFile{script, kFormatScript};
  if (path == "/layout.js") return PageFile{script, kLayoutScript};
  if (path == "/graph.js") return PageFile{script, kGraphScript};
  if (path == "/cards.js") return PageFile{script, kCardsScript};
  if (path == "/traces.js") return PageFile{script, kTracesScript};
  if (path == "/own-metrics.js") return PageFile{script, kOwnMetricsScript};
  if (path == "/chart.js") return PageFile{script, kChartLibrary};
  return std::nullopt;
}

}  // namespace seda::sandstorm::lib::admin
