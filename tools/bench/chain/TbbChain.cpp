// A oneTBB flow graph of serial nodes. Nodes copy their messages, so these are plain pointers, from TBB's
// allocator. The arena reserves no slot for the sender, which never joins in, so every CPU gets a worker.
//
// With the lightweight policy a node runs inside its sender's call, as a nested function and not as a stage.
// The first node never does, so that the outside thread still hands its events over.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/tbb_allocator.h>

#include <deque>
#include <optional>

#include "Chain.h"

namespace bench {
namespace {

namespace flow = tbb::flow;

template <class Policy>
class TbbChain final : public Chain {
 public:
  explicit TbbChain(Course& course)
      : parallelism_(tbb::global_control::max_allowed_parallelism, static_cast<std::size_t>(poolSize()) + 1),
        arena_(poolSize(), 0) {
    arena_.execute([this] { graph_.emplace(); });
    const auto body = [&course](Event* event) noexcept -> Event* {
      if (course.visit(*event)) return event;
      std::destroy_at(event);
      tbb::tbb_allocator<Event>().deallocate(event, 1);
      return nullptr;
    };
    flow::sender<Event*>* previous = &first_.emplace(*graph_, flow::serial, body);
    for (std::size_t i = 1; i + 1 < course.stages; ++i) {
      flow::make_edge(*previous, middle_.emplace_back(*graph_, flow::serial, body));
      previous = &middle_.back();
    }
    // Events end only in the last node, so it alone has to choose whether to send.
    last_.emplace(*graph_, flow::serial, [body](Event* event, auto& ports) noexcept {
      if (body(event) != nullptr) std::get<0>(ports).try_put(event);
    });
    flow::make_edge(*previous, *last_);
    if (course.ring) flow::make_edge(flow::output_port<0>(*last_), *first_);
  }

  ~TbbChain() override { graph_->wait_for_all(); }

  void send(std::int64_t hops, Clock::time_point sentAt) override {
    first_->try_put(std::construct_at(tbb::tbb_allocator<Event>().allocate(1), hops, sentAt));
  }

 private:
  tbb::global_control parallelism_;
  tbb::task_arena arena_;
  std::optional<flow::graph> graph_;
  std::optional<flow::function_node<Event*, Event*>> first_;
  std::deque<flow::function_node<Event*, Event*, Policy>> middle_;
  std::optional<flow::multifunction_node<Event*, std::tuple<Event*>, Policy>> last_;
};

const Contestant<TbbChain<flow::queueing>> kTasks("tbb");
const Contestant<TbbChain<flow::queueing_lightweight>> kInline("tbb-inline");

}  // namespace
}  // namespace bench
