// An event-based CAF actor per stage, on its work-stealing scheduler. An event is a message, by value.
#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/send.hpp>

#include "Chain.h"

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(bench::Event)

namespace bench {
namespace {

class CafChain final : public Chain {
 public:
  explicit CafChain(Course& course) : system_(config_.set("scheduler.max-threads", poolSize())) {
    actors_.reserve(course.stages);
    for (std::size_t i = 0; i < course.stages; ++i) {
      actors_.push_back(system_.spawn([this, &course, next = course.after(i)](caf::event_based_actor* self) {
        return caf::behavior{[this, &course, next, self](Event& event) {
          if (course.visit(event)) self->send(actors_[next], event);
        }};
      }));
    }
  }

  ~CafChain() override {
    for (const caf::actor& actor : actors_) caf::anon_send_exit(actor, caf::exit_reason::user_shutdown);
  }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    caf::anon_send(actors_.front(), Event(hops, sentAt));
  }

 private:
  caf::actor_system_config config_;
  caf::actor_system system_;
  std::vector<caf::actor> actors_;
};

const Contestant<CafChain> kCaf("caf");

}  // namespace
}  // namespace bench
