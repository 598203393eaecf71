#include <malloc.h>
#include <sandstorm/core/profile/Profiler.h>
#include <sandstorm/core/stage/StageHost.h>
#include <sandstorm/core/util/CurrentException.h>

#include <iomanip>

namespace seda::sandstorm::core {
namespace {

/// As Java prints a Date.
std::string currentDate() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::put_time(localtime_r(&now, &local), "%a %b %d %H:%M:%S %Z %Y");
  return text.str();
}

/// A run that was killed may have left half a line.
bool endsInMidLine(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  return in.seekg(-1, std::ios::end) && in.get() != '\n';
}

}  // namespace

Profiler::Profiler(const api::SandstormConfigIF& config, Logger log)
    : enabled_(config.getBoolean("global.profile.enable")),
      delay_(config.getInt("global.profile.delay")),
      fileName_(config.getString("global.profile.filename", "")),
      log_(std::move(log)),
      graph_(config),
      clock_("sandstorm-prof", log_) {
  if (!enabled_) return;
  file_.open(fileName_, std::ios::app);
  if (!file_)
    throw std::system_error(errno, std::generic_category(), "cannot open the profile file " + fileName_);
  if (endsInMidLine(fileName_)) writeLine("");
  writeLine("##### Profile started at " + currentDate());
  writeLine("##### Sample delay " + std::to_string(delay_.count()) + " msec");
}

void Profiler::writeLine(const std::string& line) {
  if (file_ && !(file_ << line << '\n' << std::flush)) {
    log_.error("cannot write to the profile file ", fileName_,
               ", so profiling ends: ", std::generic_category().message(errno));
  }
}

void Profiler::add(const std::string& name, std::shared_ptr<api::ProfilableIF> profilable) {
  if (!enabled_ || !profilable) return;
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  Series& series = series_.emplace_back();
  series.source = std::move(profilable);
  series.name = name;
  std::replace_if(
      series.name.begin(), series.name.end(), [](unsigned char c) { return c < ' '; }, ' ');
  if (const void* stage = StageScope::currentStage()) byStage_.emplace(stage, &series);
  writeLine("# Registered " + std::to_string(series_.size() - 1) + " " + series.name);
}

void Profiler::Series::end() {
  std::shared_ptr<api::ProfilableIF> dropped;
  const std::lock_guard lock(mutex);
  dropped = std::move(source);
}

void Profiler::endSeriesOf(const void* stage) {
  if (!enabled_) return;
  std::unique_lock lock(mutex_);
  while (const auto entry = byStage_.extract(stage)) {
    lock.unlock();
    entry.mapped()->end();
    lock.lock();
  }
}

void Profiler::start() {
  if (enabled_) sampleFrom(Clock::now());
}

void Profiler::sampleFrom(TimePoint due) {
  clock_.set(due, [this, due](bool running) {
    sample();
    if (running) sampleFrom(std::max(due + delay_, Clock::now()));
  });
}

void Profiler::stop() {
  clock_.stop();
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  for (Series& series : series_) series.end();
}

int Profiler::read(Series& series) {
  const std::lock_guard lock(series.mutex);
  const std::shared_ptr<api::ProfilableIF> source = series.source;
  try {
    return source ? source->profileSize() : 0;
  } catch (...) {
    log_.error("the profile series '", series.name, "' ends, as it threw ", describeCurrentException());
    series.source.reset();
    return 0;
  }
}

void Profiler::sample() {
  const struct mallinfo2 heap = mallinfo2();
  std::string line = "totalmem(kb) " + std::to_string((heap.arena + heap.hblkhd) / 1024) + " freemem(kb) " +
                     std::to_string(heap.fordblks / 1024) + " ";
  std::unique_lock lock(mutex_);
  for (std::size_t i = 0; i < series_.size(); ++i) {
    Series& series = series_[i];
    lock.unlock();
    line += "pr" + std::to_string(i) + " " + std::to_string(read(series)) + " ";
    lock.lock();
  }
  writeLine(line);
}

}  // namespace seda::sandstorm::core
