#include <sandstorm/api/Exceptions.h>
#include <sandstorm/api/Plugin.h>
#include <sandstorm/core/Sandstorm.h>
#include <sys/resource.h>

#include <cstdio>
#include <iostream>

#include "CommandLine.h"
#include "Inspect.h"
#include "StopSignals.h"

namespace seda::sandstorm::runner {
namespace {

constexpr int kFailure = 1;
constexpr int kUserError = 2;

/// The usual soft limit, 1024, is for programs that use select(), and far too low for a server.
void raiseDescriptorLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int run(const core::SandstormConfig& config) {
  raiseDescriptorLimit();
  StopSignals::install();
  core::Sandstorm sandstorm(config);
  std::cerr << "Sandstorm: Ready.\n";
  const StopSignals signals(sandstorm.getManager());
  const int status = sandstorm.wait();
  if (sandstorm.hasStuckHandler()) {
    // The handler may hold the stream's lock, so this must not wait for it.
    if (ftrylockfile(stdout) == 0) std::fflush(stdout);
    std::_Exit(status);
  }
  return status;
}

int perform(const CommandLine& command) {
  switch (command.action) {
    case CommandLine::Action::Run:
      return run(command.loadConfig());
    case CommandLine::Action::Check:
      check(command.loadConfig());
      break;
    case CommandLine::Action::DumpConfig:
      dumpConfig(command.loadConfig());
      break;
    case CommandLine::Action::ListClasses:
      listClasses(command.loadConfig());
      break;
    case CommandLine::Action::Version:
      std::cout << "sandstorm " << core::version() << " (plugin ABI " SANDSTORM_ABI ")\n";
      break;
    case CommandLine::Action::Help:
      std::cout << CommandLine::help();
      break;
  }
  if (!std::cout.flush())
    throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
  return 0;
}

int fail(int status, const std::exception& error, const char* advice = "") {
  std::cerr << std::string("sandstorm: ") + error.what() + "\n" + advice;
  return status;
}

}  // namespace
}  // namespace seda::sandstorm::runner

int main(int argc, char** argv) {
  using namespace seda::sandstorm;
  using namespace seda::sandstorm::runner;
  try {
    return perform(CommandLine(argc, argv));
  } catch (const UsageError& error) {
    return fail(kUserError, error, "Usage: sandstorm [options] FILE [key=value]...; see sandstorm --help\n");
  } catch (const api::ConfigException& error) {
    return fail(kUserError, error);
  } catch (const api::ClassLoadException& error) {
    return fail(kUserError, error);
  } catch (const std::exception& error) {
    return fail(kFailure, error);
  }
}
