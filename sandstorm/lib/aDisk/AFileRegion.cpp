#include <sandstorm/lib/aDisk/detail/OpenFile.h>

namespace seda::sandstorm::lib::aDisk {

AFileRegion::AFileRegion(const AFile& file, std::int64_t offset, std::int64_t size,
                         api::SinkPtr completionQueue)
    : range_(std::make_unique<io::FileRange>(file.file_->range(offset, size))),
      compQ_(std::move(completionQueue)) {}

AFileRegion::~AFileRegion() = default;

std::int64_t AFileRegion::getOffset() const { return range_->start; }
std::int64_t AFileRegion::getSize() const { return static_cast<std::int64_t>(range_->size); }

std::string AFileRegion::toString() const {
  return "AFileRegion of " + std::to_string(getSize()) + " bytes at " + std::to_string(getOffset());
}

}  // namespace seda::sandstorm::lib::aDisk
