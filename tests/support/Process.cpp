#include "Process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace test {
namespace {

Strings withFirst(const std::string& first, Strings rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

}  // namespace

Process::Process(Strings command, const Options& options) {
  command.insert(command.begin(), options.environment.begin(), options.environment.end());
  command.insert(command.begin(), {"env", "-u", "SANDSTORM_PLUGIN_PATH"});
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, files_.path("out").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, files_.path("err").c_str(), O_WRONLY | O_CREAT,
                                   0600);
  posix_spawn_file_actions_addchdir_np(
      &actions, (options.directory.empty() ? files_.path() : options.directory).c_str());
  const int error = posix_spawnp(&id_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "posix_spawn");
}

Process::~Process() {
  if (status_) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

int Process::wait() {
  if (status_) return *status_;
  int status = 0;
  await([&] { return waitpid(id_, &status, WNOHANG) == id_; }, "the process to end");
  status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  // A sanitizer's exit status could pass for an expected failure.
  if (const std::string log = err(); log.contains("Sanitizer")) throw std::runtime_error(log);
  return *status_;
}

void Process::signal(int number) const {
  if (!status_) kill(id_, number);
}

void Process::awaitLog(const std::string& text, int times) const {
  try {
    await([&] { return occurrences(err(), text) >= times; });
  } catch (const std::runtime_error&) {
    throw std::runtime_error("'" + text + "' never appeared in:\n" + err());
  }
}

int Process::numberAfter(const std::string& text) const {
  awaitLog(text);
  const std::string log = err();
  return std::stoi(log.substr(log.find(text) + text.size()));
}

Runner::Runner(Strings arguments, const Options& options)
    : Process(withFirst(buildPath("bin/sandstorm"), std::move(arguments)), options) {}

std::string oneStage(const std::string& name, const std::string& body, const std::string& global) {
  return "<sandstorm>\n<stages>\n<" + name + ">\n" + body + "\n</" + name + ">\n</stages>\n<global>\n" +
         global + "\n</global>\n</sandstorm>\n";
}

}  // namespace test
