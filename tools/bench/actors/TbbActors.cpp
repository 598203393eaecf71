// A serial node of a oneTBB flow graph for each actor, with messages by value. chain/TbbChain.cpp explains
// the arena.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include <deque>
#include <optional>

#include "Actors.h"

namespace bench {
namespace {

namespace flow = tbb::flow;

class TbbActors final : public ActorSystem {
 public:
  TbbActors() {
    arena_.execute([this] { graph_.emplace(); });
  }

  ~TbbActors() override { graph_->wait_for_all(); }

  void send(Address to, Message message) override { static_cast<Node*>(to)->try_put(message); }

 private:
  using Node = flow::function_node<Message>;

  Address adopt(std::unique_ptr<Actor> actor) override {
    Actor* const receiver = actors_.emplace_back(std::move(actor)).get();
    return &nodes_.emplace_back(*graph_, flow::serial, [receiver](const Message& message) noexcept {
      receiver->receive(message);
      return flow::continue_msg();
    });
  }

  tbb::global_control parallelism_{tbb::global_control::max_allowed_parallelism,
                                   static_cast<std::size_t>(poolSize()) + 1};
  tbb::task_arena arena_{poolSize(), 0};
  std::optional<flow::graph> graph_;
  std::vector<std::unique_ptr<Actor>> actors_;
  std::deque<Node> nodes_;
};

const SystemEntry<TbbActors> kTbb("tbb");

}  // namespace
}  // namespace bench
