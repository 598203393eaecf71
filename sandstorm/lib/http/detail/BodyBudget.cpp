#include <sandstorm/lib/http/detail/BodyBudget.h>

#include <utility>

namespace seda::sandstorm::lib::http::detail {

BodyBudget::Share::Share(std::shared_ptr<BodyBudget> budget, std::size_t most, std::function<void()> wake)
    : budget_(std::move(budget)), most_(most), wake_(std::move(wake)) {}

BodyBudget::Share::~Share() { shrinkTo(0); }

bool BodyBudget::Share::growTo(std::size_t bytes) {
  const std::lock_guard lock(budget_->mutex_);
  if (bytes <= held_) return true;
  if (waiting_) return false;
  wanted_ = bytes;
  if (budget_->grant(*this)) return true;
  place_ = budget_->line_.insert(budget_->line_.end(), this);
  waiting_ = true;
  return false;
}

void BodyBudget::Share::shrinkTo(std::size_t bytes) {
  const std::lock_guard lock(budget_->mutex_);
  if (waiting_.exchange(false)) budget_->line_.erase(place_);
  if (bytes >= held_) return;
  budget_->used_ -= std::exchange(held_, bytes) - bytes;
  budget_->line_.remove_if([this](Share* next) {
    if (!budget_->grant(*next)) return false;
    next->waiting_ = false;
    next->wake_();
    return true;
  });
}

/// Needs the mutex.
bool BodyBudget::grant(Share& share) {
  const std::size_t others = used_ - share.held_;
  const std::size_t bytes = others + share.wanted_ + largestBody_ <= total_ ? share.wanted_ : share.most_;
  if (others + bytes > total_) return false;
  share.held_ = bytes;
  used_ = others + bytes;
  return true;
}

bool BodyBudget::isContended() const {
  const std::lock_guard lock(mutex_);
  return !line_.empty();
}

void BodyBudget::describe(core::Report& report) const {
  const std::lock_guard lock(mutex_);
  report.figures.push_back({"sandstorm_http_buffered_bytes", "Memory that is set aside for request bodies.",
                            static_cast<double>(used_)});
  report.figures.push_back({"sandstorm_http_uploads_waiting", "Uploads that wait for such memory.",
                            static_cast<double>(line_.size())});
}

}  // namespace seda::sandstorm::lib::http::detail
