// A file in a plugin directory.
#include <sandstorm/core/loader/LibraryScan.h>

#include "Fuzz.h"
#include "workers/Link.h"

using namespace seda::sandstorm;

void fuzz(std::string_view input) {
  const runner::Descriptor file = runner::fileOf(input);
  const core::LibraryScan scan("/proc/self/fd/" + std::to_string(file.get()));
  require(scan.defect.empty() || scan.classes.empty(), "a damaged library offers classes");
  for (const auto& offered : scan.classes) require(input.contains(offered.symbol()), "a class is made up");
  core::readEventTypes(scan.path);
}
