#include <sandstorm/api/api.h>
#include <sandstorm/lib/aDisk/aDisk.h>

#include <filesystem>

namespace copyfile {

using namespace seda::sandstorm::api;
using namespace seda::sandstorm::lib::aDisk;
using seda::sandstorm::core::BufferElement;

/// Copies `infile` to `outfile` through two buffers, and stops the runtime.
class CopyFile final : public EventHandlerIF, public SingleThreadedEventHandlerIF {
 public:
  void init(ConfigDataIF& config) override {
    manager_ = &config.getManager();
    log_ = &config.getStage()->getLogger();
    const SinkPtr self = config.getStage()->getSink();
    in_ = AFile::create(manager_->getConfig().resolvePath(config.requireString("infile")), self, false, true);
    out_ = AFile::create(config.requireString("outfile"), self, true, false);
    if (std::filesystem::is_regular_file(out_->getFilename())) {
      if (std::filesystem::equivalent(in_->getFilename(), out_->getFilename()))
        throw ConfigException("infile and outfile are the same file");
      // Once a file has been cut to nothing, ext4 starts to write all of it to the disk at its close.
      if (out_->stat().length > 0) std::filesystem::resize_file(out_->getFilename(), 0);
    }
    for (int buffer = 0; buffer < 2; ++buffer) in_->read(makeEvent<BufferElement>(std::size_t{1} << 20));
  }

  void handleEvent(EventPtr event) override {
    if (const auto* done = event_cast<AFileIOCompleted>(event)) {
      if (out_->isClosed()) return;
      const auto& buffer = event_cast<AFileTransferRequest>(done->getRequest())->getBuffer();
      if (done->getFile() == out_) return in_->read(buffer);
      buffer->size = done->sizeCompleted;
      copied_ += done->sizeCompleted;
      out_->write(buffer);
    } else if (event_cast<AFileEOFReached>(event) != nullptr) {
      out_->close();
    } else if (event_cast<AFileIOExceptionOccurred>(event) != nullptr) {
      if (!std::exchange(failed_, true)) log_->error(event->toString());
      out_->close();
    } else if (event_cast<SinkClosedEvent>(event) != nullptr) {
      if (!failed_) log_->info("copied ", copied_, " bytes to ", out_->getFilename());
      manager_->shutdown(failed_ ? 1 : 0);
    }
  }

 private:
  ManagerIF* manager_ = nullptr;
  LoggerIF* log_ = nullptr;
  std::shared_ptr<AFile> in_;
  std::shared_ptr<AFile> out_;
  std::uint64_t copied_ = 0;
  bool failed_ = false;
};

}  // namespace copyfile

SANDSTORM_PLUGIN_CLASS(copyfile::CopyFile, "CopyFile")
