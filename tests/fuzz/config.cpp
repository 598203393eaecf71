// A config, the files `a` and `b` that it may include, and an override.
#include <sandstorm/core/core.h>
#include <sandstorm/core/spi/Process.h>

#include "Fuzz.h"

using namespace seda::sandstorm;

namespace {

/// Other names would be looked for on disk, and each secret is kept for ever.
bool namesOnlyGivenFiles(std::string_view text) {
  for (std::size_t at = text.find("<!"); at != std::string_view::npos; at = text.find("<!", at + 1)) {
    const std::string_view rest = text.substr(at);
    if (!rest.starts_with("<!include a>") && !rest.starts_with("<!include b>") &&
        !rest.starts_with("<!secret key>") && !rest.starts_with("<!e"))
      return false;
  }
  return true;
}

}  // namespace

void fuzz(std::string_view input) {
  if (!namesOnlyGivenFiles(input)) return;
  core::ConfigFiles files;
  files.texts[""]["main"] = {"main", takePart(input)};
  for (const std::string name : {"a", "b", "key"}) {
    const std::string text = name == "key" ? "\x7f#hush \x7f" : takePart(input);
    for (const char* includer : {"main", "a", "b"}) files.texts[includer][name] = {name, text};
  }
  const bool mayHaveTheSecretsText =
      std::ranges::any_of(files.texts["a"],
                          [](const auto& file) {
                            return file.first != "key" && file.second[1].find('\x7f') != std::string::npos;
                          }) ||
      (files.texts[""]["main"][1] + std::string(input)).find('\x7f') != std::string::npos;
  const auto checkShown = [&](const std::string& text) {
    require(mayHaveTheSecretsText || !text.contains('\x7f'), "a part of the secret is shown");
  };

  core::ConfigFiles::current = &files;
  try {
    const core::SandstormConfig config(
        "main", input.empty() ? std::vector<std::string>() : std::vector{std::string(input)});
    const core::SandstormConfig shown = config.withSecretsHidden();
    require(shown.getStages().size() == config.getStages().size(), "hiding has lost a stage");
    for (const auto& [key, value] : shown.getSettings()) checkShown(value);
    for (const std::string& warning : config.getWarnings()) checkShown(warning);
  } catch (const api::ConfigException& error) {
    checkShown(error.what());
  }
  core::ConfigFiles::current = nullptr;
}
