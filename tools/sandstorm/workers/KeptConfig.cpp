#include "workers/KeptConfig.h"

#include <sandstorm/core/spi/Process.h>

#include "workers/Link.h"

namespace seda::sandstorm::runner {
namespace {

core::SandstormConfig load(const CommandLine& command, core::ConfigFiles& files) {
  core::ConfigFiles::current = &files;
  const std::shared_ptr<void> reset(nullptr, [](void*) { core::ConfigFiles::current = nullptr; });
  return command.loadConfig();
}

}  // namespace

// In CBOR, which unlike JSON takes a comment or a path that is not UTF-8.

KeptConfig KeptConfig::fromDisk(const CommandLine& command) {
  core::ConfigFiles files;
  const core::SandstormConfig settings = load(command, files);
  std::string bytes;
  nlohmann::json::to_cbor(files.texts, bytes);
  Descriptor file = fileOf(bytes);
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot keep the config for the workers");
  return {settings, std::move(file)};
}

core::SandstormConfig KeptConfig::fromSupervisor(const CommandLine& command, const Descriptor& file) {
  core::ConfigFiles files;
  nlohmann::json::from_cbor(contentsOf(file)).get_to(files.texts);
  return load(command, files);
}

}  // namespace seda::sandstorm::runner
