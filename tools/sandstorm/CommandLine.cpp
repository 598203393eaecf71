#include "CommandLine.h"

#include <sandstorm/core/spi/Process.h>

#include <boost/program_options.hpp>
#include <charconv>
#include <filesystem>
#include <sstream>

namespace seda::sandstorm::runner {
namespace {

namespace po = boost::program_options;
using Words = std::vector<std::string>;

constexpr int kMostWorkers = 1024;

po::options_description describeOptions() {
  po::options_description options("Options", 100);
  auto add = options.add_options();
  add("profile", "sample the stages into the profile file; also spelled -profile");
  add("plugin-path", po::value<Words>()->value_name("DIR"), "look for plugins in DIR first; may be repeated");
  add("workers", po::value<std::string>()->value_name("N"),
      "run the stages in N supervised processes; auto is one for each CPU");
  add("watch", "for development: swap a stage when its library has been rebuilt");
  add("check", "parse and validate FILE and find every class, but run nothing");
  add("dump-config", "print the settings and stages of FILE as JSON, without secrets, loading no plugin");
  add("list-classes", "list the classes in the plugin directories; FILE is optional");
  add("version", "print the version");
  add("help,h", "print this text");
  return options;
}

po::variables_map parse(int argc, const char* const* argv, Words& operands) {
  namespace style = po::command_line_style;
  try {
    po::options_description options = describeOptions();
    options.add_options()("supervised", po::value<std::string>());
    const po::parsed_options parsed =
        po::command_line_parser(argc, argv)
            .options(options)
            .style((style::unix_style | style::allow_long_disguise) & ~style::allow_guessing)
            .run();
    operands = po::collect_unrecognized(parsed.options, po::include_positional);
    po::variables_map given;
    po::store(parsed, given);
    return given;
  } catch (const po::error& error) {
    throw UsageError(error.what());
  }
}

int readWorkers(const std::string& text) {
  if (text == "auto") return core::usableCpus();
  int count = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count < 1 || count > kMostWorkers)
    throw UsageError("--workers takes auto or a number from 1 to " + std::to_string(kMostWorkers) +
                     ", not '" + text + "'");
  return count;
}

}  // namespace

CommandLine::CommandLine(int argc, const char* const* argv) : words(argv, argv + argc) {
  const po::variables_map given = parse(argc, argv, overrides);
  profile = given.count("profile") > 0;
  watch = given.count("watch") > 0;
  if (given.count("workers") > 0) workers = readWorkers(given["workers"].as<std::string>());
  if (given.count("supervised") > 0) supervision = given["supervised"].as<std::string>();
  if (given.count("plugin-path") > 0) pluginPaths = given["plugin-path"].as<Words>();
  if (given.count("help") + given.count("version") > 0) {
    action = given.count("help") > 0 ? Action::Help : Action::Version;
    return;
  }
  if (!overrides.empty() && overrides.front() == "new") {
    if (overrides.size() != 2 || !given.empty() || overrides.back().empty())
      throw UsageError("sandstorm new takes one directory, and no option");
    action = Action::New;
    file = overrides.back();
    return;
  }
  if (!overrides.empty() && overrides.front() == "ctl") {
    if (!given.empty()) throw UsageError("sandstorm ctl takes no option");
    overrides.resize(std::max<std::size_t>(overrides.size(), 2));
    action = Action::Control;
    file = overrides[1];
    overrides.erase(overrides.begin(), overrides.begin() + 2);
    return;
  }
  for (const auto& [name, chosen] :
       {std::pair{"check", Action::Check}, std::pair{"dump-config", Action::DumpConfig},
        std::pair{"list-classes", Action::ListClasses}}) {
    if (given.count(name) == 0) continue;
    if (action != Action::Run) throw UsageError("give only one of --check, --dump-config and --list-classes");
    action = chosen;
  }

  std::error_code ignored;
  if (!overrides.empty() &&
      (!overrides.front().contains('=') || std::filesystem::exists(overrides.front(), ignored))) {
    file = overrides.front();
    overrides.erase(overrides.begin());
  }
  if (file.empty() && action != Action::ListClasses) throw UsageError("no config file is given");
}

std::string CommandLine::help() {
  std::ostringstream text;
  text << "Usage: sandstorm [-profile] [--workers N] [--watch] [--plugin-path DIR]... FILE [key=value]...\n"
          "       sandstorm ctl SOCKET status | set KEY=VALUE... | swap STAGE | reload\n"
          "       sandstorm new DIR\n\n"
          "Runs the stages that the config FILE describes, until SIGINT, SIGTERM or a stage stops them.\n"
          "A key with a dot sets that setting, as in stages.Echo.queueThreshold=100. A key without one\n"
          "becomes an initarg of every stage. With --workers, SIGHUP reloads the config and the plugins.\n"
          "`sandstorm ctl` changes a running service, whose global.control.socket is SOCKET.\n"
          "`sandstorm new` writes a small project, with a stage and its test, into DIR.\n\n"
       << describeOptions()
       << "\nPlugins are looked for in --plugin-path, SANDSTORM_PLUGIN_PATH, global.pluginPath, the "
          "directory\n"
          "of FILE and the installation, in that order.\n\n"
          "Exit status: 0 after a clean stop; n after a stage calls shutdown(n); 2 for a wrong command line\n"
          "or config, or a class that cannot be loaded; 1 for any other failure.\n";
  return text.str();
}

core::SandstormConfig CommandLine::loadConfig() const {
  core::SandstormConfig config =
      file.empty() ? core::SandstormConfig(overrides) : core::SandstormConfig(file, overrides);
  if (profile) config.putBoolean("global.profile.enable", true);
  for (const std::string& directory : pluginPaths) config.addPluginPath(directory);
  return config;
}

}  // namespace seda::sandstorm::runner
