#include "Service.h"

namespace bench {
namespace {

void spin(Nanos span) {
  for (const auto end = Clock::now() + span; Clock::now() < end;) {
  }
}

class BatchService final : public Service {
 public:
  BatchService(Reply reply, Nanos perBatch) : Service(std::move(reply)), perBatch_(perBatch) {}

  void handleEvents(api::EventBatch events) override {
    if (finished_) return;
    spin(perBatch_);
    for (const api::EventPtr& event : events) work(*api::event_cast<Request>(event));
    for (api::EventPtr& event : events) {
      Request& request = *api::event_cast<Request>(event);
      reply_(std::move(event), request);
    }
  }

 private:
  Nanos perBatch_;
};

}  // namespace

Options::Options(const Arguments& arguments) {
  for (const std::string& argument : arguments) {
    const std::string name = argument.substr(0, argument.find('='));
    if (name.contains('.') || name == "defaultThreadManager") {
      settings_.push_back("global." + argument);
    } else {
      values_[name] = argument.substr(name.size() + 1);
    }
  }
}

std::string Options::text(const std::string& name, const std::string& fallback) const {
  return values_.contains(name) ? values_.at(name) : fallback;
}

double Options::number(const std::string& name, double fallback) const {
  return values_.contains(name) ? std::stod(values_.at(name)) : fallback;
}

Nanos Options::millis(const std::string& name) const {
  return Nanos(static_cast<Nanos::rep>(1e6 * number(name)));
}

std::shared_ptr<Service> Service::create(Reply reply, Nanos perBatch) {
  compute({});  // it calibrates itself at the first call
  if (perBatch > Nanos()) return std::make_shared<BatchService>(std::move(reply), perBatch);
  return std::make_shared<Service>(std::move(reply));
}

void Service::work(const Request& request) {
  if (request.spin > Nanos()) spin(request.spin);
  compute(request.compute);
  if (request.sleep > Nanos()) sleepUntil(Clock::now() + request.sleep);
}

void Service::handleEvent(api::EventPtr event) {
  if (finished_) return;
  Request& request = *api::event_cast<Request>(event);
  ++inside_;
  work(request);
  --inside_;
  reply_(std::move(event), request);
}

}  // namespace bench
