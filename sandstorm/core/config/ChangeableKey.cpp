#include <sandstorm/core/config/Assignment.h>
#include <sandstorm/core/config/ChangeableKey.h>
#include <sandstorm/core/spi/Change.h>

#include <array>
#include <boost/algorithm/string/predicate.hpp>

namespace seda::sandstorm::core {
namespace {

/// How their paths begin.
constexpr std::array<std::string_view, 13> kChangeable{"queueThreshold",
                                                       "queueCapacity",
                                                       "deadline",
                                                       "maxInFlight",
                                                       "rtController.targetResponseTime",
                                                       "rtController.multiclass.",
                                                       "rateLimit.",
                                                       "threadPool.initialThreads",
                                                       "threadPool.minThreads",
                                                       "threadPool.maxThreads",
                                                       "watchdog.timeout",
                                                       "trace.sampleRate",
                                                       "log.level"};

constexpr std::string_view kStagesPrefix = "stages.";

[[noreturn]] void refuseKey(const std::string& key, const std::string& cause) {
  throw api::ConfigException(quote(key) + " " + cause);
}

}  // namespace

// A stage's name may hold dots, so the key is read from its end.
ChangeableKey::ChangeableKey(const std::string& key) {
  const bool isGlobal = boost::istarts_with(key, "global.");
  if (!isGlobal && !boost::istarts_with(key, kStagesPrefix))
    refuseKey(key, "is no key: one begins with global. or stages.NAME.");
  const std::string fixed = "cannot change while the stages run; put it in the config, and reload or restart";
  if (boost::icontains(key, ".initargs.")) refuseKey(key, fixed);

  const std::string section = key.substr(0, key.find('.', isGlobal ? 0 : kStagesPrefix.size())) + ".";
  std::vector<std::string> known;
  for (const KeySpec& each : configKeys()) {
    if (each.scope == (isGlobal ? KeySpec::Stage : KeySpec::Global)) continue;
    known.push_back(each.path);
    const bool hasName = key.size() > kStagesPrefix.size() + 1 + each.path.size();
    if (isGlobal ? boost::iequals(key, section + each.path)
                 : hasName && boost::iends_with(key, "." + each.path))
      spec = &each;
  }
  if (spec == nullptr)
    refuseKey(key, std::string("is not a key of ") + (isGlobal ? "<global>" : "a stage") +
                       didYouMean(key.substr(std::min(section.size(), key.size())), known));
  if (std::ranges::none_of(kChangeable,
                           [&](std::string_view start) { return spec->path.starts_with(start); }))
    refuseKey(key, fixed);
  if (!isGlobal)
    stage = key.substr(kStagesPrefix.size(), key.size() - kStagesPrefix.size() - 1 - spec->path.size());
}

Settings::value_type readSetting(const std::string& assignment) {
  const auto [given, value] = splitAssignment(assignment, Origin::named("the command line"));
  const ChangeableKey key(given);
  return {key.text(), key.spec->type.normalise(value, key.text(), Origin::named("the command line"))};
}

}  // namespace seda::sandstorm::core
