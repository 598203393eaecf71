#include "control/ControlSocket.h"

#include <poll.h>
#include <sandstorm/api/Exceptions.h>
#include <sandstorm/core/spi/Process.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <filesystem>

namespace seda::sandstorm::runner {
namespace {

constexpr std::size_t kMostClients = 32;
constexpr int kMillisForCommand = 2000;
constexpr core::Millis kRestAfterFailure{50};

[[noreturn]] void failAt(const std::string& action, int error = errno) {
  throw std::system_error(error, std::generic_category(), action);
}

/// `join` is bind or connect. Empty, with errno set, if that fails.
Descriptor openAt(const std::string& path, decltype(&connect) join) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  if (path.size() >= sizeof address.sun_path)
    throw std::runtime_error("the path of a socket may have only 107 bytes, unlike " + path);
  path.copy(address.sun_path, path.size());
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  // Linux gives the file the mode that the socket has, so it is never open to others.
  if (socket && fchmod(socket.get(), S_IRUSR | S_IWUSR) == 0 &&
      join(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    return socket;
  return Descriptor();
}

bool isOwnerOrRoot(const Link& client) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(client.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == geteuid() || peer.uid == 0);
}

void answer(const Link& client, Controller& controller) {
  const core::ThreadScope thread("sandstorm-ctl");
  const auto command = client.isReadable(kMillisForCommand) ? client.receiveAny() : std::nullopt;
  if (!command) return;
  try {
    if (!isOwnerOrRoot(client)) throw std::runtime_error("only the user who runs the service may control it");
    client.sendAny({{"text", controller.perform(command->value("words", std::vector<std::string>()))}});
  } catch (const std::exception& error) {
    client.sendAny({{"error", error.what()}});
  }
}

}  // namespace

std::unique_ptr<ControlSocket> ControlSocket::open(const api::ConfigReaderIF& config) try {
  const std::string path = config.getString("global.control.socket", "");
  return path.empty() ? nullptr : std::make_unique<ControlSocket>(path);
} catch (const std::runtime_error& error) {
  throw api::ConfigException(std::string("global.control.socket: ") + error.what());
}

ControlSocket::ControlSocket(const std::string& path) : path_(std::filesystem::absolute(path)) {
  if (lstat(path.c_str(), &file_) == 0) {
    if (!S_ISSOCK(file_.st_mode)) throw std::runtime_error(path + " exists, and is not a socket");
    if (openAt(path, connect) || errno != ECONNREFUSED)
      throw std::runtime_error(path + " is in use by another process");
    unlink(path.c_str());  // its process was killed
  }
  socket_ = openAt(path, bind);
  if (!socket_ || listen(socket_.get(), SOMAXCONN) != 0 || lstat(path.c_str(), &file_) != 0)
    failAt("cannot listen at " + path);
}

ControlSocket::~ControlSocket() {
  if (struct stat now{}; lstat(path_.c_str(), &now) == 0 && now.st_ino == file_.st_ino) unlink(path_.c_str());
  closing_ = true;
  shutdown(socket_.get(), SHUT_RDWR);
  if (thread_.joinable()) thread_.join();
}

void ControlSocket::serve(Controller& controller) {
  thread_ = std::thread([this, &controller] { acceptAll(controller); });
}

/// Each client has a thread, so that `status` is answered during a change.
void ControlSocket::acceptAll(Controller& controller) {
  const core::ThreadScope thread("sandstorm-ctl");
  std::list<std::future<void>> clients;
  while (!closing_) {
    try {
      Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client && closing_) break;
      if (!client) failAt("accept");
      clients.remove_if(
          [](const auto& each) { return each.wait_for(core::Nanos()) == std::future_status::ready; });
      if (clients.size() == kMostClients) clients.pop_front();  // which waits for it
      clients.push_back(
          std::async(std::launch::async, answer, Link(std::move(client)), std::ref(controller)));
    } catch (const std::system_error&) {  // descriptors or threads have run out
      std::this_thread::sleep_for(kRestAfterFailure);
    }
  }
}

std::string sendControlCommand(const std::string& path, const std::vector<std::string>& words) {
  const Link service(openAt(path, connect));
  if (service.descriptor() < 0)
    failAt("cannot reach a service at " + path + ", which should be its global.control.socket");
  service.sendAny({{"words", words}});
  const nlohmann::json reply = service.receiveAny().value_or(nlohmann::json::object());
  if (!reply.contains("text"))
    throw std::runtime_error(reply.value("error", "the service has ended without an answer; see its log"));
  return reply["text"];
}

}  // namespace seda::sandstorm::runner
