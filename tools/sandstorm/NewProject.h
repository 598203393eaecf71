#pragma once

#include <filesystem>

namespace seda::sandstorm::runner {

/// Writes a small project with one stage into `directory`, and says what to do next. Throws UsageError,
/// having written nothing, if any of its files exists.
void writeNewProject(const std::filesystem::path& directory);

}  // namespace seda::sandstorm::runner
