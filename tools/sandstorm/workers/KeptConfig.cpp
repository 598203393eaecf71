#include "workers/KeptConfig.h"

#include <sandstorm/core/spi/Process.h>
#include <unistd.h>

#include "workers/Link.h"

namespace seda::sandstorm::runner {
namespace {

core::SandstormConfig load(const CommandLine& command, core::ConfigFiles& files) {
  core::ConfigFiles::current = &files;
  const std::shared_ptr<void> reset(nullptr, [](void*) { core::ConfigFiles::current = nullptr; });
  return command.loadConfig();
}

}  // namespace

KeptConfig KeptConfig::fromDisk(const CommandLine& command) {
  core::ConfigFiles files;
  const core::SandstormConfig settings = load(command, files);
  lib::io::TicketKeys keys{};
  if (getentropy(keys.data(), keys.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot make keys for the workers");
  Descriptor file = pack({{"texts", files.texts}, {"ticketKeys", keys}});
  if (!file)
    throw std::system_error(errno, std::generic_category(), "cannot keep the config for the workers");
  return {settings, keys, std::move(file)};
}

KeptConfig KeptConfig::fromSupervisor(const CommandLine& command, const Descriptor& file) {
  core::ConfigFiles files;
  const nlohmann::json kept = unpack(file);
  kept.at("texts").get_to(files.texts);
  return {load(command, files), kept.at("ticketKeys"), Descriptor()};
}

}  // namespace seda::sandstorm::runner
