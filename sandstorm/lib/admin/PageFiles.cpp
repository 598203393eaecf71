#include <sandstorm/lib/admin/PageFiles.h>

// Defines `symbol` as the text of `file`.
#define SANDSTORM_EMBED(symbol, file)                                                   \
  asm(".pushsection .rodata\n" #symbol ": .incbin \"" file "\"\n.byte 0\n.popsection"); \
  extern "C"                                                                            \
      [[gnu::visibility("hidden")]] const char symbol[]  // NOLINT(*-avoid-c-arrays,*-macro-parentheses)

SANDSTORM_EMBED(kPageHtml, SANDSTORM_PAGE_DIR "/index.html");
SANDSTORM_EMBED(kPageStyle, SANDSTORM_PAGE_DIR "/page.css");
SANDSTORM_EMBED(kCardsScript, SANDSTORM_PAGE_DIR "/cards.js");
SANDSTORM_EMBED(kFoldingScript, SANDSTORM_PAGE_DIR "/folding.js");
SANDSTORM_EMBED(kFormatScript, SANDSTORM_PAGE_DIR "/format.js");
SANDSTORM_EMBED(kGraphNodeScript, SANDSTORM_PAGE_DIR "/graph-node.js");
SANDSTORM_EMBED(kGraphScript, SANDSTORM_PAGE_DIR "/graph.js");
SANDSTORM_EMBED(kHistoryScript, SANDSTORM_PAGE_DIR "/history.js");
SANDSTORM_EMBED(kLayoutScript, SANDSTORM_PAGE_DIR "/layout.js");
SANDSTORM_EMBED(kOwnMetricsScript, SANDSTORM_PAGE_DIR "/own-metrics.js");
SANDSTORM_EMBED(kPageScript, SANDSTORM_PAGE_DIR "/page.js");
SANDSTORM_EMBED(kPlotScript, SANDSTORM_PAGE_DIR "/plot.js");
SANDSTORM_EMBED(kRatesScript, SANDSTORM_PAGE_DIR "/rates.js");
SANDSTORM_EMBED(kReadingsScript, SANDSTORM_PAGE_DIR "/readings.js");
SANDSTORM_EMBED(kTracesScript, SANDSTORM_PAGE_DIR "/traces.js");
SANDSTORM_EMBED(kVerdictScript, SANDSTORM_PAGE_DIR "/verdict.js");
SANDSTORM_EMBED(kChartLibrary, SANDSTORM_CHART_JS);
SANDSTORM_EMBED(kLayoutLibrary, SANDSTORM_DAGRE_JS);

namespace seda::sandstorm::lib::admin {

std::optional<PageFile> findPageFile(std::string_view path) {
  constexpr std::string_view script = "text/javascript; charset=utf-8";
  if (path == "/") return PageFile{"text/html; charset=utf-8", kPageHtml};
  if (path == "/page.css") return PageFile{"text/css; charset=utf-8", kPageStyle};
  if (path == "/cards.js") return PageFile{script, kCardsScript};
  if (path == "/folding.js") return PageFile{script, kFoldingScript};
  if (path == "/format.js") return PageFile{script, kFormatScript};
  if (path == "/graph-node.js") return PageFile{script, kGraphNodeScript};
  if (path == "/graph.js") return PageFile{script, kGraphScript};
  if (path == "/history.js") return PageFile{script, kHistoryScript};
  if (path == "/layout.js") return PageFile{script, kLayoutScript};
  if (path == "/own-metrics.js") return PageFile{script, kOwnMetricsScript};
  if (path == "/page.js") return PageFile{script, kPageScript};
  if (path == "/plot.js") return PageFile{script, kPlotScript};
  if (path == "/rates.js") return PageFile{script, kRatesScript};
  if (path == "/readings.js") return PageFile{script, kReadingsScript};
  if (path == "/traces.js") return PageFile{script, kTracesScript};
  if (path == "/verdict.js") return PageFile{script, kVerdictScript};
  if (path == "/chart.js") return PageFile{script, kChartLibrary};
  if (path == "/dagre.js") return PageFile{script, kLayoutLibrary};
  return std::nullopt;
}

}  // namespace seda::sandstorm::lib::admin
