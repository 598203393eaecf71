#include <sandstorm/core/base/Threads.h>
#include <sandstorm/core/runtime/ServiceTable.h>

#include <stdexcept>

namespace seda::sandstorm::core {

std::shared_ptr<Service> ServiceTable::find(const std::type_info& type, const StageHost::ServiceMaker& make) {
  const std::lock_guard lock(mutex_);
  if (stopped_) throw std::logic_error("the runtime has stopped");
  for (const auto& entry : entries_) {
    if (*entry.first == type) return entry.second;
  }
  std::shared_ptr<Service> service = make();
  entries_.emplace_back(&type, service);
  if (swapped_ != nullptr) service->beginSwap(*swapped_);
  if (stopping_) service->beginStop(*stopping_);
  return service;
}

ServiceTable::Entries ServiceTable::entries() const {
  const std::lock_guard lock(mutex_);
  return entries_;
}

void ServiceTable::beginSwap(const Stage& stage) {
  std::unique_lock lock(mutex_);
  swapped_ = &stage;
  const Entries present = entries_;
  lock.unlock();
  for (const auto& entry : present) entry.second->beginSwap(stage);
}

void ServiceTable::endSwap(const Stage& stage, bool succeeded) {
  {
    const std::lock_guard lock(mutex_);
    swapped_ = nullptr;
  }
  for (const auto& entry : entries()) entry.second->endSwap(stage, succeeded);
}

void ServiceTable::beginStop(StopCause cause) {
  std::unique_lock lock(mutex_);
  stopping_ = cause;
  const Entries present = entries_;
  lock.unlock();
  for (const auto& entry : present) entry.second->beginStop(cause);
}

std::optional<std::uint64_t> ServiceTable::restingCount() const {
  std::uint64_t total = 0;
  for (const auto& entry : entries()) {
    const auto count = entry.second->restingCount();
    if (!count) return std::nullopt;
    total += *count;
  }
  return total;
}

Service::Pending ServiceTable::pending() const {
  Service::Pending total;
  for (const auto& entry : entries()) {
    const Service::Pending more = entry.second->pending();
    total.requests += more.requests;
    total.transferred += more.transferred;
  }
  return total;
}

void ServiceTable::drainEnded() {
  for (const auto& entry : entries()) entry.second->drainEnded();
}

void ServiceTable::seal() {
  for (const auto& entry : entries()) entry.second->seal();
}

void ServiceTable::describe(Report& report) const {
  for (const auto& entry : entries()) entry.second->describe(report);
}

void ServiceTable::stop(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  stopped_ = true;
  Entries left = std::exchange(entries_, {});
  lock.unlock();
  for (; !left.empty(); left.pop_back()) {
    Service& service = *left.back().second;
    pollUntil(deadline, [&] { return service.restingCount().has_value(); });
    service.stop();
  }
}

}  // namespace seda::sandstorm::core
