#include <sandstorm/core/observe/ProcessFigures.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <sstream>

namespace seda::sandstorm::core {
namespace {

const double kStartTime = toSeconds(std::chrono::system_clock::now().time_since_epoch());

/// Linux gives the number as the directory's size since 6.2. Before that it takes a walk.
double openDescriptors() {
  struct stat status{};
  if (stat("/proc/self/fd", &status) == 0 && status.st_size > 0) return static_cast<double>(status.st_size);
  double count = -1;  // the walk's own
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error))
    ++count;
  return count;
}

void addFromProc(std::vector<Figure>& figures) {
  std::string line;
  std::getline(std::ifstream("/proc/self/stat"), line, '\0');
  // The second field is the program's name, which may hold anything.
  std::istringstream rest(line.substr(line.rfind(')') + 1));
  const std::vector<std::string> fields(std::istream_iterator<std::string>(rest), {});
  const auto field = [&](std::size_t number) { return std::stod(fields.at(number - 3)); };  // as in proc(5)
  if (fields.size() < 22) return;
  figures.push_back({"process_threads", "Threads in the process.", field(20)});
  figures.push_back({"process_virtual_memory_bytes", "Address space in use.", field(23)});
  figures.push_back({"process_resident_memory_bytes", "Memory in use.", field(24) * getpagesize()});
  figures.push_back({"process_open_fds", "Open file descriptors.", openDescriptors()});
}

}  // namespace

void addProcessFigures(std::vector<Figure>& figures) {
  rlimit descriptors{};
  getrlimit(RLIMIT_NOFILE, &descriptors);
  figures.push_back({"process_cpu_seconds_total", "User and system CPU time.",
                     static_cast<double>(std::clock()) / CLOCKS_PER_SEC});
  figures.push_back({"process_start_time_seconds", "When the process started, in Unix time.", kStartTime});
  figures.push_back(
      {"process_max_fds", "The limit on open file descriptors.", static_cast<double>(descriptors.rlim_cur)});
  addFromProc(figures);
}

}  // namespace seda::sandstorm::core
