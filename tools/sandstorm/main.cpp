#include <sandstorm/api/Plugin.h>
#include <sandstorm/api/internal/Secrets.h>
#include <sandstorm/core/Sandstorm.h>
#include <sandstorm/core/spi/Log.h>

#include <iostream>
#include <system_error>

#include "CommandLine.h"
#include "CrashReport.h"
#include "Inspect.h"
#include "NewProject.h"
#include "Run.h"
#include "SingleProcess.h"
#include "control/ControlSocket.h"
#include "workers/Supervisor.h"
#include "workers/Worker.h"

namespace seda::sandstorm::runner {
namespace {

int run(const CommandLine& command) {
  raiseDescriptorLimit();
  if (command.workers > 0) core::Logger::shareFiles();
  if (!command.supervision.empty()) return runWorker(command);
  reportCrashes("");
  if (command.workers > 0) return Supervisor(command).run();
  return runSingleProcess(command);
}

int perform(const CommandLine& command) {
  switch (command.action) {
    case CommandLine::Action::Run:
      return run(command);
    case CommandLine::Action::Check:
      check(command.loadConfig());
      break;
    case CommandLine::Action::DumpConfig:
      dumpConfig(command.loadConfig());
      break;
    case CommandLine::Action::ListClasses:
      listClasses(command.loadConfig());
      break;
    case CommandLine::Action::New:
      writeNewProject(command.file);
      break;
    case CommandLine::Action::Control:
      checkControlCommand(command.overrides);
      std::cout << sendControlCommand(command.file, command.overrides);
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

int fail(const std::exception& error, const char* advice = "") {
  std::cerr << "sandstorm: " + api::secrets::hide(error.what()) + "\n" + advice;
  return statusFor(error);
}

}  // namespace
}  // namespace seda::sandstorm::runner

int main(int argc, char** argv) {
  using namespace seda::sandstorm::runner;
  try {
    return perform(CommandLine(argc, argv));
  } catch (const UsageError& error) {
    return fail(error,
                "Usage: sandstorm [options] FILE [key=value]..., sandstorm ctl SOCKET COMMAND, or sandstorm "
                "new DIR; see sandstorm --help\n");
  } catch (const std::exception& error) {
    return fail(error);
  }
}
