#pragma once

#include <sandstorm/api/SandstormConfigIF.h>
#include <sandstorm/core/observe/OtlpExporter.h>
#include <sandstorm/core/observe/TraceStore.h>
#include <sandstorm/core/request/Tracer.h>

namespace seda::sandstorm::core {

/// A runtime's tracer, and where its traces go.
class Tracing {
 public:
  /// `listener` may be empty.
  Tracing(const api::SandstormConfigIF& config, const Logger& log,
          std::function<void(const Trace&)> listener);

  /// Null if the config asks for no traces, and has no control socket by which they could be asked for later.
  [[nodiscard]] const std::shared_ptr<Tracer>& tracer() const { return tracer_; }

  void describe(Report& report) const;

  /// Exports what is left, for a short while at most.
  void stop();

 private:
  // A request may finish after its runtime, so the tracer shares these.
  std::shared_ptr<TraceStore> store_;
  std::shared_ptr<OtlpExporter> exporter_;
  std::shared_ptr<Tracer> tracer_;
};

}  // namespace seda::sandstorm::core
