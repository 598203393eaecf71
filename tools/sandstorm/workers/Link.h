#pragma once

// A supervisor has three links to each worker, so that neither side has to match answers with questions.
//
//   requests, from the worker    bind (answered), release, ready, failed, stopping, alive
//   commands, to the worker      go, hand over, stop, ping, report (answered, and once more at the end)
//   changes, to the worker       the steps of ChangeSteps (answered)

#include <sandstorm/lib/io/Descriptor.h>

#include <nlohmann/json.hpp>
#include <optional>

namespace seda::sandstorm::runner {

using lib::io::Descriptor;

/// One end of a connection that carries small JSON objects, each with a descriptor or none. Any thread may
/// send.
class Link {
 public:
  struct Message {
    nlohmann::json body;
    Descriptor attachment;
  };

  explicit Link(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}

  /// Throws std::system_error.
  static std::pair<Link, Link> makePair();

  /// Returns false if the other end no longer listens. A supervisor's never waits, as it has only a few
  /// unanswered.
  bool send(const nlohmann::json& body, int attachment = -1) const;  // NOLINT(modernize-use-nodiscard)

  /// Waits for a message. Nullopt if the other end has gone.
  [[nodiscard]] std::optional<Message> receive() const;

  /// The same for an object of any size, whose text need not be UTF-8. One that is garbled comes out empty.
  bool sendAny(const nlohmann::json& body) const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::optional<nlohmann::json> receiveAny() const;

  /// Whether receive() would return within that time.
  [[nodiscard]] bool isReadable(int timeoutMillis = 0) const;

  /// Ends a receive() in another thread.
  void interrupt() const;

  [[nodiscard]] int descriptor() const { return socket_.get(); }

 private:
  bool sendBytes(std::string text, int attachment) const;  // NOLINT(modernize-use-nodiscard)
  std::optional<std::string> receiveBytes(Descriptor& attachment) const;

  Descriptor socket_;
};

/// A file in memory, for what may be larger than any message. Empty, with errno set, if there is no room.
Descriptor fileOf(std::string_view contents);
std::string contentsOf(const Descriptor& file);

/// The same in CBOR, which unlike JSON takes a path or a comment that is not UTF-8. What is garbled comes out
/// as an empty object.
Descriptor pack(const nlohmann::json& object);
nlohmann::json unpack(const Descriptor& file);

/// What a worker is told on its command line.
struct Supervision {
  int slot = 0;     ///< From 1. A replacement has the number of the worker that it replaces.
  int reloads = 0;  ///< How many had been tried when its generation started.
  bool held = false;
  bool overlaps = false;  ///< A worker with the same slot and reloads is still stopping.
  int supervisor = 0;
  int requests = -1;
  int commands = -1;
  int changes = -1;
  int config = -1;
  int amendments = -1;

  NLOHMANN_DEFINE_TYPE_INTRUSIVE(Supervision, slot, reloads, held, supervisor, requests, commands, changes,
                                 config, amendments, overlaps)
};

}  // namespace seda::sandstorm::runner
