#pragma once

#include <sandstorm/lib/io/PortBroker.h>

#include "CommandLine.h"

namespace seda::sandstorm::runner {

/// A config as it was at a start or a reload. Every worker until the next reload gets this one, so an edit
/// takes no effect before SIGHUP, and a mistake in one cannot keep a dead worker from being replaced.
struct KeptConfig {
  /// Both throw as CommandLine::loadConfig() does.
  static KeptConfig fromDisk(const CommandLine& command);
  static KeptConfig fromSupervisor(const CommandLine& command, const lib::io::Descriptor& file);

  core::SandstormConfig settings;
  lib::io::TicketKeys ticketKeys{};  ///< New with each reading of the config.
  lib::io::Descriptor file;          ///< For the workers to inherit.
};

}  // namespace seda::sandstorm::runner
