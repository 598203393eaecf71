#pragma once

#include <sandstorm/lib/aDisk/aDisk.h>
#include <sandstorm/lib/aDisk/detail/DiskPool.h>
#include <sandstorm/lib/io/Endpoint.h>
#include <sandstorm/lib/io/FileRange.h>
#include <sandstorm/lib/io/HeldSink.h>

namespace seda::sandstorm::lib::aDisk::detail {

/// The working part of an AFile. Exactly one job is out while requests wait, which keeps their order, except
/// while what has been read waits for room. Reading from the kernel's cache is quicker than waking a thread,
/// so the job goes to the pool only when it meets something else.
class OpenFile final : public io::Endpoint {
 public:
  OpenFile(std::shared_ptr<DiskPool> pool, io::Descriptor file, std::string name, api::SinkPtr compQ);

  void setFace(const std::shared_ptr<AFile>& face);
  [[nodiscard]] std::shared_ptr<AFile> face() const { return face_.lock(); }

  /// The first sync then covers its directory too. Call it before any request.
  void noteMayBeNew() { mayBeNew_ = true; }

  void submit(api::EventBatch events);
  AFileStat stat();

  /// Throws as an AFileRegion's constructor does.
  io::FileRange range(std::int64_t offset, std::int64_t size);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int size() const { return pending_; }
  [[nodiscard]] bool isClosed() const { return closed_; }

 private:
  using RequestPtr = std::shared_ptr<AFileRequest>;
  struct Submitted {
    RequestPtr request;
    api::RequestContext context;
  };
  using Completions = boost::container::small_vector<api::EventPtr, 2>;

  void settle(io::Guard& guard) override;
  void count(Census& census) const override;
  void onUndelivered(io::Guard& guard, const api::SinkIF& sink, const api::EventPtr& event,
                     bool sinkClosed) override;

  [[nodiscard]] RequestPtr checked(const api::EventPtr& event) const;
  [[nodiscard]] bool completesInQueue(const AFileRequest& request) const;
  bool serve(bool mayBlock);

  // These run in the job, with no lock.
  std::optional<Completions> readFromCache(const RequestPtr& request);
  Completions perform(const RequestPtr& request);
  Completions transfer(const RequestPtr& request, const AFileTransferRequest& what);
  Completions sync(const RequestPtr& request);
  Completions closeFile(const RequestPtr& request);
  bool seek(std::int64_t offset);
  api::EventPtr failure(const RequestPtr& request, const std::string& action, int error);

  const std::shared_ptr<DiskPool> pool_;
  const std::string name_;
  io::HeldSink compQ_;
  const int access_;
  const bool isRegular_;
  std::weak_ptr<AFile> face_;
  io::Descriptor file_;  ///< Only the job changes it, under the lock.

  // These belong to the job.
  int seekError_ = 0;
  int syncError_ = 0;
  bool isSynced_ = false;
  bool mayBeNew_ = false;

  io::List<Submitted> requests_;
  std::size_t backlog_ = 0;  ///< The weight of requests_.
  bool jobOut_ = false;
  std::atomic<int> pending_{0};
  std::atomic<bool> closed_{false};
};

}  // namespace seda::sandstorm::lib::aDisk::detail
