// A stage for each actor, with default settings, and a new event for each message.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>

#include "Actors.h"

namespace bench {
namespace {

using namespace seda::sandstorm;

struct Letter final : api::QueueElementIF {
  explicit Letter(const Message& given) : message(given) {}
  Message message;
};

struct ActorHandler final : api::EventHandlerIF {
  explicit ActorHandler(std::unique_ptr<Actor> given) : actor(std::move(given)) {}
  void handleEvent(api::EventPtr event) override { actor->receive(static_cast<Letter&>(*event).message); }

  std::unique_ptr<Actor> actor;
  api::StagePtr stage;
  api::SinkPtr sink;
};

class SandstormActors final : public ActorSystem {
 public:
  void send(Address to, Message message) override {
    static_cast<ActorHandler*>(to)->sink->enqueue(api::makeEvent<Letter>(message));
  }

  void retire(Address self) override { static_cast<ActorHandler*>(self)->stage->destroy(); }

 private:
  Address adopt(std::unique_ptr<Actor> actor) override {
    const auto handler = std::make_shared<ActorHandler>(std::move(actor));
    handler->stage = sandstorm_.getManager().createStage(std::to_string(++made_), handler);
    handler->sink = handler->stage->getSink();
    return handler.get();
  }

  int made_ = 0;
  core::Sandstorm sandstorm_{core::SandstormConfig(std::vector<std::string>{"global.log.level=WARN"})};
};

const SystemEntry<SandstormActors> kSandstorm("sandstorm");

}  // namespace
}  // namespace bench
