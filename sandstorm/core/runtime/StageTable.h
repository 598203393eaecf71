#pragma once

#include <sandstorm/core/base/SpinLock.h>
#include <sandstorm/core/stage/ManagedStage.h>

#include <functional>
#include <list>
#include <mutex>
#include <unordered_map>
#include <vector>

namespace seda::sandstorm::core {

/// A runtime's stages: their names, and every stage that has not finished, in the order in which they
/// started. Any thread may use it.
class StageTable {
 public:
  enum class IfTaken { Fail, Rename };

  /// Binds the stage that `make` returns for the name it is given. `make` runs under the table's lock.
  /// Throws StageNameAlreadyBoundException, or std::logic_error once the table is closed.
  ManagedPtr add(const std::string& name, IfTaken ifTaken,
                 const std::function<ManagedPtr(const std::string&)>& make);

  /// Throws NoSuchStageException.
  [[nodiscard]] ManagedPtr find(const std::string& name) const;

  /// Moves the stage to the end of the order.
  void noteStarted(const ManagedStage& stage);

  /// Frees its name.
  void unbind(const ManagedStage& stage);

  /// Lets go of a finished stage. Its name stays bound, so that the destroy() of another still finds it.
  void remove(ManagedStage& stage);

  [[nodiscard]] std::vector<ManagedPtr> unfinished() const;

  /// Takes no more stages.
  void close();

  /// Frees every name.
  void clear();

 private:
  mutable SpinLock mutex_;  ///< Sleeping for it would take far longer than making a stage does.
  std::unordered_map<std::string, ManagedPtr> byName_;
  std::list<ManagedPtr> inOrder_;
  std::size_t spareSuffix_ = 0;
  bool closed_ = false;
};

}  // namespace seda::sandstorm::core
