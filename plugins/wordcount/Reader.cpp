#include <filesystem>
#include <fstream>

#include "Pipeline.h"

namespace seda::sandstorm::wordcount {

/// Reads `file`, one chunk for each event that it sends itself, so that between chunks it can be paused, and
/// hears of a stop.
class Reader final : public PipelineStage, public api::SingleThreadedEventHandlerIF {
 public:
  void init(api::ConfigDataIF& config) override {
    PipelineStage::init(config);
    path_ = manager().getConfig().resolvePath(config.requireString("file"));
    file_.open(path_, std::ios::binary);
    if (!file_) failToRead(errno);
    if (std::filesystem::is_directory(path_)) failToRead(EISDIR);
    self_ = config.getStage()->getSink();
    manager().getSignalMgr().registerSignal(api::StagesInitializedSignal(), self_);
    manager().getSignalMgr().registerSignal(api::ShutdownSignal(), self_);
  }

 private:
  static constexpr std::size_t kChunkBytes = std::size_t{256} << 10;

  void process(api::EventPtr event) override {
    if (finished_) return;
    if (api::event_cast<api::ShutdownSignal>(event) != nullptr) {
      finished_ = true;
      log().warn("stopped before the end of ", path_, ", so there is no report");
      return;
    }
    finished_ = true;  // unless this chunk goes well
    auto chunk = api::makeEvent<Chunk>();
    chunk->number = chunks_;
    chunk->text = readWholeWords();
    if (!chunk->text.empty()) {
      chunk->setHeldBytes(chunk->text.capacity());
      send(std::move(chunk));
      ++chunks_;
    }
    if (file_.eof()) return send(api::makeEvent<EndOfFile>(chunks_));
    finished_ = false;
    self_->enqueue(api::makeEvent<core::NullElement>());
  }

  /// Holds back a word that may go on in the next block.
  std::string readWholeWords() {
    std::string text = std::exchange(partialWord_, {});
    const std::size_t held = text.size();
    text.resize(held + kChunkBytes);
    file_.read(text.data() + held, kChunkBytes);
    if (file_.bad()) failToRead(errno);
    text.resize(held + static_cast<std::size_t>(file_.gcount()));
    if (!std::exchange(begun_, true)) dropByteOrderMark(text);
    if (file_.eof()) return text;

    const auto newest = text.rend() - static_cast<std::ptrdiff_t>(held);
    const auto lastSpace = std::find_if(text.rbegin(), newest, isSpace);
    if (lastSpace == newest) {
      partialWord_ = std::move(text);
      return {};
    }
    partialWord_.assign(lastSpace.base(), text.end());
    text.erase(lastSpace.base(), text.end());
    return text;
  }

  void dropByteOrderMark(std::string& text) const {
    if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
      throw api::EventHandlerException(path_ + " is UTF-16; save it as UTF-8");
    }
    if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  }

  [[noreturn]] void failToRead(int error) const {
    throw std::system_error(error, std::generic_category(), "cannot read " + path_);
  }

  std::string path_;
  std::ifstream file_;
  std::string partialWord_;
  std::uint64_t chunks_ = 0;
  bool begun_ = false;
  bool finished_ = false;
  api::SinkPtr self_;
};

}  // namespace seda::sandstorm::wordcount

SANDSTORM_PLUGIN_CLASS(seda::sandstorm::wordcount::Reader, "wordcount.Reader")
