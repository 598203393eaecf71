#include <malloc.h>
#include <sandstorm/core/observe/Profiler.h>
#include <sandstorm/core/spi/Launch.h>
#include <sandstorm/core/spi/Log.h>
#include <sandstorm/core/stage/StageHost.h>

#include <iomanip>

namespace seda::sandstorm::core {
namespace {

/// Beyond these, a series that has ended is left out, or lines would grow with every stage that there has
/// ever been.
constexpr std::size_t kFixedColumns = 1000;

/// As Java prints a Date.
std::string currentDate() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << std::put_time(localtime_r(&now, &local), "%a %b %d %H:%M:%S %Z %Y");
  return text.str();
}

std::string describeHeap() {
  const struct mallinfo2 heap = mallinfo2();
  return "totalmem(kb) " + std::to_string((heap.arena + heap.hblkhd) / 1024) + " freemem(kb) " +
         std::to_string(heap.fordblks / 1024) + " ";
}

/// A run that was killed may have left half a line.
bool endsInMidLine(const std::string& file) {
  std::ifstream in(file, std::ios::binary);
  return in.seekg(-1, std::ios::end) && in.get() != '\n';
}

class Sampled final : public api::ProfilableIF {
 public:
  explicit Sampled(std::function<int()> sample) : sample_(std::move(sample)) {}
  int profileSize() override { return sample_(); }

 private:
  std::function<int()> sample_;
};

}  // namespace

Profiler::Profiler(const api::SandstormConfigIF& config, Logger log)
    : writesFile_(config.getBoolean("global.profile.enable")),
      enabled_(writesFile_ || Admin::isWanted(config)),
      delay_(config.getInt("global.profile.delay")),
      fileName_(config.getString("global.profile.filename", "")),
      log_(std::move(log)),
      graph_(config),
      clock_("sandstorm-prof", log_) {
  if (writesFile_ && !beginRun())
    throw std::system_error(errno, std::generic_category(), "cannot open the profile file " + fileName_);
}

/// Returns whether the file has opened.
bool Profiler::beginRun() {
  file_ = std::ofstream(fileName_, std::ios::app);
  if (!file_) return false;
  if (endsInMidLine(fileName_)) writeLine("");
  writeLine("##### Profile started at " + currentDate());
  writeLine("##### Sample delay " + std::to_string(delay_.count()) + " msec");
  for (const auto& series : series_) announce(*series);
  return true;
}

void Profiler::announce(const Series& series) {
  writeLine("# Registered " + std::to_string(series.number) + " " + series.name);
}

void Profiler::writeLine(const std::string& line) {
  if (writesFile_ && file_ &&
      !(file_ << line << '\n'
              << std::flush) &&
      !std::exchange(failureIsLogged_, true)) {
    log_.error("cannot write to the profile file ", fileName_,
               ", so samples are lost until it can: ", std::generic_category().message(errno));
  }
}

void Profiler::add(const std::string& name, std::shared_ptr<api::ProfilableIF> profilable) {
  if (enabled_ && profilable) addSeries(name, std::move(profilable), false);
}

void Profiler::addToFile(const std::string& name, std::function<int()> sample) {
  addSeries(name, std::make_shared<Sampled>(std::move(sample)), true);
}

void Profiler::addSeries(const std::string& name, std::shared_ptr<api::ProfilableIF> source, bool builtIn) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return;
  Series& series = *series_.emplace_back(std::make_shared<Series>());
  series.source = std::move(source);
  series.tenure = Tenure::current();
  series.builtIn = builtIn;
  series.number = registered_++;
  series.name = name;
  std::replace_if(series.name.begin(), series.name.end(), [](unsigned char c) { return c < ' '; }, ' ');
  if (const void* stage = StageScope::currentStage()) byStage_.emplace(stage, series_.back());
  announce(series);
}

void Profiler::Series::end() {
  std::shared_ptr<api::ProfilableIF> dropped;
  const std::lock_guard lock(mutex);
  dropped = std::move(source);
  ended = true;
}

void Profiler::endSeriesOf(const void* stage) {
  endSeries(stage, [](const Series&) { return true; });
}

void Profiler::endSeriesOf(Tenure tenure) {
  endSeries(tenure.stage, [&](const Series& series) { return !series.builtIn && series.tenure == tenure; });
}

void Profiler::endSeries(const void* stage, const std::function<bool(const Series&)>& isChosen) {
  if (!enabled_) return;
  std::unique_lock lock(mutex_);
  while (true) {
    const auto [first, last] = byStage_.equal_range(stage);
    const auto found = std::find_if(first, last, [&](const auto& each) { return isChosen(*each.second); });
    if (found == last) return;
    const auto entry = byStage_.extract(found);
    lock.unlock();
    entry.mapped()->end();
    lock.lock();
    if (++ended_ > series_.size() / 2 && !stopped_) dropEnded();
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
  for (const auto& series : series_) series->end();
}

int Profiler::read(Series& series) {
  const std::lock_guard lock(series.mutex);
  const std::shared_ptr<api::ProfilableIF> source = series.source;
  try {
    if (!source) return 0;
    const int value = source->profileSize();
    series.latest = value;
    return value;
  } catch (...) {
    log_.error("the profile series '", series.name, "' ends, as it threw ", describeCurrentException());
    series.end();
    return 0;
  }
}

/// Needs mutex_.
void Profiler::dropEnded() {
  std::erase_if(series_, [](const auto& series) { return series->ended.load(); });
  ended_ = 0;
}

void Profiler::sample() {
  std::string line = writesFile_ ? describeHeap() : "";
  std::unique_lock lock(mutex_);
  dropEnded();
  if (writesFile_ && !file_) beginRun();
  const std::vector<std::shared_ptr<Series>> alive = series_;
  const std::size_t registered = registered_;
  lock.unlock();

  std::size_t next = 0;
  const auto fillUpTo = [&](std::size_t end) {
    for (; next < std::min(end, kFixedColumns); ++next) line += "pr" + std::to_string(next) + " 0 ";
  };
  for (const auto& series : alive) {
    fillUpTo(series->number);
    line += "pr" + std::to_string(series->number) + " " + std::to_string(read(*series)) + " ";
    next = series->number + 1;
  }
  fillUpTo(registered);
  lock.lock();
  writeLine(line);
  failureIsLogged_ &= !file_;
}

void Profiler::describe(Report& report) const {
  const std::lock_guard lock(mutex_);
  for (const auto& series : series_) {
    const std::optional<int> latest = series->latest;
    if (series->builtIn || series->ended || !latest) continue;
    report.figures.push_back({"sandstorm_profile_value",
                              "The latest sample of a series given to ProfilerIF::add.",
                              static_cast<double>(*latest),
                              {{"series", series->name}}});
  }
}

}  // namespace seda::sandstorm::core
