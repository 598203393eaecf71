#include "control/Controller.h"

#include <sandstorm/api/internal/Secrets.h>

#include <format>

#include "CommandLine.h"
#include "control/Agreement.h"
#include "control/Status.h"

namespace seda::sandstorm::runner {
namespace {

using lib::admin::History;

std::string listOf(const core::Settings& settings) {
  std::string text;
  for (const auto& [key, value] : settings)
    text += std::format("{}{}={}", text.empty() ? "" : " ", key, value);
  return text;
}

}  // namespace

void checkControlCommand(const std::vector<std::string>& words) {
  const std::string verb = words.empty() ? "" : words.front();
  const bool isRight = verb == "set"    ? words.size() > 1
                       : verb == "swap" ? words.size() == 2
                                        : (verb == "status" || verb == "reload") && words.size() == 1;
  if (!isRight)
    throw UsageError("sandstorm ctl takes a socket, and then status, set KEY=VALUE..., swap STAGE or reload");
}

Controller::Controller(Deployment& deployment, const core::Logger& log)
    : deployment_(deployment), log_(log.named("control")) {
  log_.setOwnLevel("INFO");  // even a change that silences the log is in it
}

std::string Controller::perform(const std::vector<std::string>& words) {
  checkControlCommand(words);
  if (words[0] == "status") return describeStatus(deployment_.look(), deployment_.amendments().get());
  const std::lock_guard lock(changing_);
  if (words[0] == "reload") return reload() + "\n";
  if (words[0] == "swap")
    return record(History::Kind::Swap, "stage " + words[1] + " has not been swapped",
                  [&] { return swap(words[1]); });
  return record(History::Kind::Setting, "nothing has been set",
                [&] { return set({words.begin() + 1, words.end()}); });
}

std::string Controller::record(History::Kind kind, const std::string& failure,
                               const std::function<std::string()>& change) try {
  const std::string news = api::secrets::hide(change());
  log_.info(news);
  deployment_.history().add({.kind = kind, .text = news});
  return news + "\n";
} catch (const std::exception& error) {
  const std::string news = api::secrets::hide(failure + ": " + error.what());
  log_.warn(news);
  deployment_.history().add({.kind = kind, .failed = true, .text = news});
  throw std::runtime_error(news);
}

std::string Controller::set(const std::vector<std::string>& assignments) {
  core::Settings settings;
  for (const std::string& assignment : assignments) {
    auto [key, value] = core::readSetting(assignment);
    settings[key] = std::move(value);
  }
  Agreement agreement(deployment_);
  agreement.attempt({{"step", "set"}, {"settings", settings}});
  agreement.commit();
  Amendments amendments = deployment_.amendments().get();
  for (const auto& [key, value] : settings) amendments.settings[key] = value;
  deployment_.amendments().set(std::move(amendments));
  return "set " + listOf(settings);
}

std::string Controller::swap(const std::string& stage) {
  Agreement agreement(deployment_);
  const auto build = agreement.attempt({{"step", "swap"}, {"stage", stage}}).at("build").get<core::Build>();
  const double pause = agreement.commit();
  Amendments amendments = deployment_.amendments().get();
  const bool isSame = std::exchange(amendments.builds[stage], build).digest == build.digest;
  deployment_.amendments().set(std::move(amendments));
  return std::format("swapped stage {} for the build in {}{}, with a pause of {:.2f} ms", stage, build.file,
                     isSame ? ", which has not changed" : "", pause);
}

/// The supervisor logs it, as it does for SIGHUP.
std::string Controller::reload() {
  const core::Settings settings = deployment_.amendments().get().settings;
  deployment_.reload();
  return settings.empty() ? "reloaded" : "reloaded, which drops these settings: " + listOf(settings);
}

}  // namespace seda::sandstorm::runner
