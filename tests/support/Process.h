#pragma once

#include <sys/types.h>

#include "Support.h"

namespace test {

/// A child process, with its output in files. It is killed if it outlives this object.
class Process {
 public:
  struct Options {
    std::string directory{};  ///< By default an empty one of its own.
    Strings environment{};    ///< "NAME=value", added to this process's.
  };

  Process(Strings command, const Options& options);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  /// The exit status, or minus the signal that ended it.
  int wait();
  void signal(int number) const;
  void awaitLog(const std::string& text, int times = 1) const;

  /// Waits for `text` in the log, and returns the number that follows it.
  [[nodiscard]] int numberAfter(const std::string& text) const;

  [[nodiscard]] pid_t id() const { return id_; }
  [[nodiscard]] std::string out() const { return readFile(files_.path("out")); }
  [[nodiscard]] std::string err() const { return readFile(files_.path("err")); }

 private:
  TempDir files_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

/// The `sandstorm` program.
class Runner : public Process {
 public:
  explicit Runner(Strings arguments, const Options& options = {});
};

/// A config file's text with one stage.
std::string oneStage(const std::string& name, const std::string& body, const std::string& global = "");

}  // namespace test
