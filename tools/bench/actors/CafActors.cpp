// An event-based CAF actor for each actor, on its work-stealing scheduler.
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>
#include <deque>

#include "Actors.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(bench::Message)

namespace bench {
namespace {

class CafActors final : public ActorSystem {
 public:
  ~CafActors() override {
    for (const caf::actor& actor : handles_) caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  }

  /// Sent by the running actor, a message can start its receiver on the same worker.
  void send(Address to, Message message) override {
    const caf::actor& receiver = *static_cast<caf::actor*>(to);
    running_ != nullptr ? running_->send(receiver, message) : caf::anon_send(receiver, message);
  }

  void retire(Address /*self*/) override { running_->quit(); }

 private:
  Address adopt(std::unique_ptr<Actor> actor) override {
    Actor* const receiver = actors_.emplace_back(std::move(actor)).get();
    return &handles_.emplace_back(system_.spawn([receiver](caf::event_based_actor* self) {
      return caf::behavior{[receiver, self](const Message& message) {
        running_ = self;
        receiver->receive(message);
      }};
    }));
  }

  static inline thread_local caf::event_based_actor* running_ = nullptr;
  std::vector<std::unique_ptr<Actor>> actors_;
  caf::actor_system_config config_;
  caf::actor_system system_{config_.set("scheduler.max-threads", poolSize())};
  std::deque<caf::actor> handles_;
};

const SystemEntry<CafActors> kCaf("caf");

}  // namespace
}  // namespace bench
