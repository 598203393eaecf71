// A file that is in the page cache, read through AFile or by a loop that blocks.
#include <sandstorm/api/api.h>
#include <sandstorm/core/core.h>
#include <sandstorm/lib/aDisk/aDisk.h>

#include <fstream>
#include <semaphore>

#include "Measurement.h"

namespace bench {
namespace {

using namespace seda::sandstorm;
namespace aDisk = lib::aDisk;

/// Asks for each piece when it has the last.
struct FileReader final : api::EventHandlerIF {
  void handleEvent(api::EventPtr event) override {
    if (api::event_cast<aDisk::AFileIOCompleted>(event) == nullptr) return ended.release();
    ++reads;
    file->read(buffer);
  }

  std::shared_ptr<aDisk::AFile> file;
  aDisk::AFile::BufferPtr buffer;
  double reads = 0;
  std::binary_semaphore ended{0};
};

/// The arguments are a file, the bytes of a read, which divide its size, and perhaps "plain".
Figures readFile(const Arguments& arguments) {
  const std::size_t bytes = std::stoul(arguments.at(1));
  const core::Sandstorm sandstorm;
  const auto reader = std::make_shared<FileReader>();
  reader->buffer = api::makeEvent<core::BufferElement>(bytes);
  reader->file = aDisk::AFile::create(
      arguments.at(0), sandstorm.getManager().createStage("s", reader)->getSink(), false, true);
  std::ifstream plain;
  plain.rdbuf()->pubsetbuf(nullptr, 0);
  plain.open(arguments[0], std::ios::binary);
  const auto start = Clock::now();
  if (arguments.size() > 2) {
    auto* const into = reinterpret_cast<char*>(reader->buffer->getBytes().data());
    while (plain.read(into, static_cast<std::streamsize>(bytes))) ++reader->reads;
  } else {
    reader->file->read(reader->buffer);
    reader->ended.acquire();
  }
  return {{"ns", 1e9 * seconds(Clock::now() - start) / reader->reads}};
}

const Offer kReadFile("readfile", readFile);

}  // namespace
}  // namespace bench
