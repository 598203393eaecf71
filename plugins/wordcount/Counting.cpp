// The stages after the reader.
#include <iomanip>
#include <iostream>
#include <set>

#include "Pipeline.h"

namespace seda::sandstorm::wordcount {

/// Counts the words of one chunk. It keeps no state, so any number of threads may run it.
class Splitter final : public PipelineStage {
  std::string saveState() override { return {}; }

  void process(api::EventPtr event) override {
    const auto* chunk = api::event_cast<Chunk>(event);
    if (chunk == nullptr) return send(std::move(event));
    auto counts = api::makeEvent<Counts>();
    const auto end = chunk->text.end();
    for (auto word = chunk->text.begin();
         (word = std::find_if_not(word, end, [](char c) { return isSpace(c); })) != end;) {
      const auto after = std::find_if(word, end, [](char c) { return isSpace(c); });
      counts->words.add({word, after});
      word = after;
    }
    counts->chunk = chunk->number;
    counts->setHeldBytes(event->getHeldBytes());
    counts->source = std::move(event);
    send(std::move(counts));
  }
};

/// Adds up the chunks' counts, and sends the total on when it has them all. A broker may deliver one twice.
class Counter final : public PipelineStage, public api::SingleThreadedEventHandlerIF {
  void process(api::EventPtr event) override {
    if (const auto* counts = api::event_cast<Counts>(event)) {
      if (counts->chunk < received_ || !early_.insert(counts->chunk).second) return;
      total_->words.merge(counts->words);
      while (early_.erase(received_) > 0) ++received_;
    } else if (const auto* end = api::event_cast<EndOfFile>(event)) {
      if (std::exchange(expected_, end->chunks)) return;
    } else {
      throw api::UnknownEventException(event->toString());
    }
    if (expected_ == received_) send(std::exchange(total_, api::makeEvent<Counts>()));
  }

  std::shared_ptr<Counts> total_ = api::makeEvent<Counts>();
  std::uint64_t received_ = 0;  ///< All chunks below this number.
  std::set<std::uint64_t> early_;
  std::optional<std::uint64_t> expected_;
};

/// Prints the `top` commonest words (0 for all) as `uniq -c` would, and stops the runtime.
class Report final : public PipelineStage {
 public:
  void init(api::ConfigDataIF& config) override {
    PipelineStage::init(config);
    top_ = config.getInt("top", 10);
    if (top_ < 0) throw api::ConfigException("the initarg top must be 0, for all words, or more");
  }

 private:
  void process(api::EventPtr event) override {
    const auto* counts = api::event_cast<Counts>(event);
    if (counts == nullptr) throw api::UnknownEventException(event->toString());
    const WordTable& words = counts->words;
    const std::size_t distinct = words.entries().size();
    std::vector<WordTable::Entry> commonest(top_ == 0 ? distinct
                                                      : std::min(distinct, static_cast<std::size_t>(top_)));
    std::partial_sort_copy(words.entries().begin(), words.entries().end(), commonest.begin(), commonest.end(),
                           [&](const auto& left, const auto& right) {
                             return left.count != right.count ? left.count > right.count
                                                              : words.wordOf(left) < words.wordOf(right);
                           });
    for (const auto& entry : commonest)
      std::cout << std::setw(7) << entry.count << ' ' << words.wordOf(entry) << '\n';
    // A reader such as `head` may have seen all that it wants.
    if (!std::cout.flush() && errno != EPIPE)
      throw std::system_error(errno, std::generic_category(), "cannot write the report");

    std::uint64_t total = 0;
    for (const auto& entry : words.entries()) total += entry.count;
    log().info(total, " words, ", distinct, " distinct");
    manager().shutdown(0);
  }

  int top_ = 0;
};

}  // namespace seda::sandstorm::wordcount

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::wordcount::Splitter, "wordcount.Splitter")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::wordcount::Counter, "wordcount.Counter")
SANDSTORM_PLUGIN_CLASS(seda::sandstorm::wordcount::Report, "wordcount.Report")
