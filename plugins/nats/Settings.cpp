#include "Settings.h"

#include <algorithm>
#include <fstream>
#include <sstream>

namespace seda::sandstorm::nats {
namespace {

std::string readPath(const api::ConfigDataIF& config, const std::string& key) {
  const std::string given = config.getString(key, "");
  if (given.empty()) return "";
  std::string path = config.getManager().getConfig().resolvePath(given);
  if (!std::ifstream(path)) throw api::ConfigException("cannot read the " + key + " " + path);
  return path;
}

}  // namespace

int readAtLeast(const api::ConfigDataIF& config, const std::string& key, int fallback, int least) {
  const int value = config.getInt(key, fallback);
  if (value < least)
    throw api::ConfigException("the initarg " + key + " must be at least " + std::to_string(least));
  return value;
}

std::string checkedSubject(const std::string& key, const std::string& subject) {
  const bool plain = std::ranges::all_of(subject, [](unsigned char c) {
    return (c < 128 && std::isalnum(c) != 0) || c == '.' || c == '-' || c == '_';
  });
  if (!plain || subject.size() > 100 || ("." + subject + ".").contains("..")) {
    throw api::ConfigException(
        "the initarg " + key +
        " must be words of letters, digits, - and _ with dots between, up to 100 characters, not '" +
        subject + "'");
  }
  return subject;
}

std::string nameFor(const std::string& subject) {
  std::string name = "sandstorm-";
  for (const char c : subject)
    name += c == '.' ? "-" : c == '-' || c == '_' ? std::string{'_', c} : std::string{c};
  return name;
}

Settings::Settings(const api::ConfigDataIF& config)
    : subject(checkedSubject("subject", config.requireString("subject"))),
      stageName(config.getStage()->getName()),
      user(config.getString("user", "")),
      password(config.getString("password", "")),
      token(config.getString("token", "")),
      credentialsFile(readPath(config, "credentialsFile")),
      tls(config.getBoolean("tls")),
      caFile(readPath(config, "caFile")),
      certFile(readPath(config, "certFile")),
      keyFile(readPath(config, "keyFile")),
      maxMessages(readAtLeast(config, "maxMessages", 1'000'000, 1)),
      maxMegabytes(readAtLeast(config, "maxMegabytes", 256, 1)),
      replicas(readAtLeast(config, "replicas", 1, 1)),
      acceptLossyStream(config.getBoolean("acceptLossyStream")),
      maxInFlight(readAtLeast(config, "maxInFlight", 1024, 1)) {
  std::string list = config.requireString("url");
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  for (std::string url; words >> url;) {
    tls |= url.starts_with("tls://");
    serversForLog += (servers.empty() ? "" : ", ") + url.substr(url.rfind('@') + 1);
    servers.push_back(std::move(url));
  }
  if (servers.empty())
    throw api::ConfigException("the initarg url needs a server, such as nats://127.0.0.1:4222");
  // A comma or a space in a password makes a "server" of its first part, which must not be shown.
  if (servers.size() > 1 && list.contains('@'))
    throw api::ConfigException(
        "with several servers in the initarg url, give credentials as user and password");
  if (certFile.empty() != keyFile.empty())
    throw api::ConfigException("the initargs certFile and keyFile go together");
  tls |= !caFile.empty() || !certFile.empty();
}

}  // namespace seda::sandstorm::nats
