#include <sandstorm/core/observe/Tracing.h>
#include <sandstorm/core/spi/Launch.h>

namespace seda::sandstorm::core {
namespace {

/// For a config that says where traces go, but not how many.
constexpr double kRateForExport = 0.01;

}  // namespace

Tracing::Tracing(const api::SandstormConfigIF& config, const Logger& log,
                 std::function<void(const Trace&)> listener) {
  const std::string url = config.getString("global.trace.otlpUrl", "");
  const double rate = config.getDouble("global.trace.sampleRate", url.empty() ? 0 : kRateForExport);
  if (rate == 0 && url.empty() && config.getString("global.control.socket", "").empty()) return;
  if (Admin::isWanted(config)) store_ = std::make_shared<TraceStore>();
  if (!url.empty())
    exporter_ = std::make_shared<OtlpExporter>(url, config.getString("global.trace.serviceName", ""), log);
  tracer_ = std::make_shared<Tracer>(
      Tracer::Settings{rate, config.getDouble("global.trace.maxForcedRate"), !url.empty()},
      [store = store_, exporter = exporter_, listener = std::move(listener)](Trace trace) {
        if (listener) listener(trace);
        if (store) store->add(Clock::now(), trace);
        if (exporter) exporter->add(std::move(trace));
      });
}

void Tracing::describe(Report& report) const {
  if (store_) store_->describe(Clock::now(), report);
  if (exporter_) exporter_->describe(report);
}

void Tracing::stop() {
  if (exporter_) exporter_->stop();
}

}  // namespace seda::sandstorm::core
