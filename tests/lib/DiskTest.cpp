#include <sandstorm/lib/aDisk/aDisk.h>
#include <sys/stat.h>

#include <fstream>

#include "core/coroutine/Coroutines.h"
#include "support/Network.h"
#include "support/Testing.h"

namespace test {
namespace {

using namespace seda::sandstorm::lib::aDisk;

class Disk : public ::testing::Test {
 protected:
  const TempDir dir;
  CapturedLog log;
  const std::shared_ptr<FiniteQueue> events = std::make_shared<FiniteQueue>();

  /// What a config sets for every stage must not make the disk refuse requests.
  Sandstorm sandstorm{log.config({"global.rateLimit.rate=0", "global.threadPool.allocation=onDemand"})};
};

TEST_F(Disk, AppendersShareAFileAndASyncFollowsTheirWrites) {
  const std::array files{AFile::openForAppend(dir.path("log"), events),
                         AFile::openForAppend(dir.path("log"), events)};
  for (int i = 0; i < 4; ++i) {
    const auto sync = makeEvent<AFileSyncRequest>();
    EXPECT_EQ(sync->getFile(), nullptr);
    files.at(i % 2)->write(bufferOf(std::to_string(i)));
    files.at(i % 2)->enqueue(sync);
    next<AFileIOCompleted>(*events);
    EXPECT_EQ(next<AFileSynced>(*events)->getRequest()->getFile(), files.at(i % 2));
  }
  EXPECT_EQ(readFile(dir.path("log")), "0123");
}

TEST_F(Disk, SyncFollowsAFileThatHasBeenMovedOrDeleted) {
  std::filesystem::create_directory(dir.path("old"));
  const std::array files{AFile::openForAppend(dir.path("old/moved"), events),
                         AFile::openForAppend(dir.path("gone"), events)};
  std::filesystem::rename(dir.path("old"), dir.path("new"));
  std::filesystem::remove(dir.path("gone"));
  for (const auto& file : files) {
    file->sync();
    next<AFileSynced>(*events);
  }
}

TEST_F(Disk, SyncGoesOnFailingOnceItHasFailed) {
  const auto device = AFile::create("/dev/null", events, false, false);
  device->sync();
  device->sync();
  for (int i = 0; i < 2; ++i)
    EXPECT_THAT(next<AFileIOExceptionOccurred>(*events)->toString(), HasSubstr("cannot sync"));
}

TEST_F(Disk, CoroutineAwaitsEachKindOfRequestAndCatchesFailures) {
  const auto body = [&](EventPtr) -> Task<> {
    const auto file = AFile::create(dir.path("f"), nullptr, true, false);
    co_await whenAll(file->asyncWrite(bufferOf("abc")), file->asyncWrite(bufferOf("def")),
                     file->asyncFlush());
    co_await file->asyncSync();
    const auto buffer = makeEvent<BufferElement>(4);
    const auto counts =
        co_await whenAll(file->asyncRead(buffer, 0), file->asyncRead(buffer), file->asyncRead(buffer));
    EXPECT_EQ(counts, std::tuple(4U, 2U, 0U));
    EXPECT_EQ(buffer->asText(), "efcd");
    co_await file->asyncClose();
    const auto full = AFile::create("/dev/full", nullptr, false, false);
    try {
      co_await full->asyncWrite(buffer);
    } catch (const std::system_error& error) {
      events->enqueue(number(error.code().value()));
    }
  };
  sandstorm.getManager()
      .createStage("S", coroutine(body), {"rateLimit.rate=-1"})
      ->getSink()
      ->enqueue(number(0));
  EXPECT_EQ(next<Number>(*events)->value, ENOSPC);
  EXPECT_EQ(sandstorm.stop(), 0) << log.text();
}

TEST_F(Disk, ReadsTellOfTheEndAsInJava) {
  const auto file = AFile::create(dir.write("f", "abcdef"), events, false, true);
  const auto buffer = makeEvent<BufferElement>(4);
  file->read(buffer, 2);
  const auto exact = next<AFileIOCompleted>(*events);
  EXPECT_EQ(exact->getFile(), file);
  EXPECT_EQ(buffer->asText(), "cdef");
  file->read(buffer);
  next<AFileEOFReached>(*events);
  file->seek(5);
  file->read(buffer);
  EXPECT_EQ(next<AFileIOCompleted>(*events)->sizeCompleted, 1U);
  next<AFileEOFReached>(*events);

  EXPECT_THROW(file->write(buffer), BadQueueElementException);
  EXPECT_THROW(file->enqueue(buffer), BadQueueElementException);
  EXPECT_FALSE(file->stat().canWrite);
  file->flush();
  file->close();
  EXPECT_THROW(file->read(buffer), SinkClosedException);
  next<SinkFlushedEvent>(*events);
  EXPECT_EQ(next<SinkClosedEvent>(*events)->sink, file);
}

TEST_F(Disk, ReadsKeepTheirOrderAndPlaceWhicheverPartsAreCached) {
  constexpr std::size_t kPiece = 300'000;
  const std::string contents = pattern(8 * kPiece);
  const std::string path = dir.write("f", contents);
  dropFromCache(path, kPiece * 3 / 2, 4 * kPiece);
  const auto file = AFile::create(path, events, false, true);
  for (int i = 0; i < 8; ++i) file->read(makeEvent<BufferElement>(kPiece));
  std::string got;
  while (got.size() < contents.size())
    got += event_cast<AFileReadRequest>(next<AFileIOCompleted>(*events)->getRequest())->getBuffer()->asText();
  EXPECT_TRUE(got == contents);
}

TEST_F(Disk, SinkOfTheApplicationsIsNeverCalledFromWithinARead) {
  struct Own final : SimpleSink {
    void enqueue(EventPtr&& /*event*/) override { caller = std::this_thread::get_id(); }
    std::atomic<std::thread::id> caller;
  };
  const auto own = std::make_shared<Own>();
  AFile::create(dir.write("f", "cached"), own, false, true)->read(makeEvent<BufferElement>(6));
  await([&] { return own->caller != std::thread::id(); });
  EXPECT_NE(own->caller, std::this_thread::get_id());
}

TEST_F(Disk, RegionNeedsARegularFileThatIsOpen) {
  const auto file = AFile::create(dir.write("f", "abcdef"), events, false, true);
  EXPECT_EQ(AFileRegion(*file, 2, 3).toString(), "AFileRegion of 3 bytes at 2");
  for (const auto& [offset, size] : {std::pair<std::int64_t, std::int64_t>{-1, 1}, {1, -1}, {1, INT64_MAX}})
    EXPECT_THROW(AFileRegion(*file, offset, size), std::invalid_argument);
  EXPECT_THROW(AFileRegion(*AFile::create("/dev/zero", events, false, true), 0, 1), std::invalid_argument);
  file->close();
  EXPECT_THROW(AFileRegion(*file, 0, 1), SinkClosedException);
  next<SinkClosedEvent>(*events);
}

TEST_F(Disk, OpeningNeverTruncatesAndNamesWhatIsWrong) {
  EXPECT_EQ(AFile::create(dir.write("f", "kept"), events, true, false)->stat().length, 4);
  EXPECT_THAT(
      messageOf<FileNotFoundException>([&] { AFile::create(dir.path("absent"), events, false, true); }),
      HasSubstr("absent"));
  for (const bool readOnly : {true, false})
    EXPECT_THROW(AFile::create(dir.path(), events, false, readOnly), FileIsDirectoryException);
}

TEST_F(Disk, OffsetsHave64Bits) {
  constexpr std::int64_t kFar = std::int64_t{5} << 30;
  const auto file = AFile::create(dir.path("sparse"), events, true, false);
  const auto back = makeEvent<BufferElement>(3);
  file->write(bufferOf("far"), kFar);
  file->read(back, kFar);
  receive(*events, 2);
  EXPECT_EQ(back->asText(), "far");
  EXPECT_EQ(file->stat().length, kFar + 3);
}

TEST_F(Disk, ErrorsArriveAsEventsAndAFailedSeekReadsNothing) {
  AFile::create("/dev/full", events, false, false)->write(bufferOf("x"));
  EXPECT_EQ(next<AFileIOExceptionOccurred>(*events)->getException().code(), std::errc::no_space_on_device);
  AFile::create("/dev/full", nullptr, false, false)->write(bufferOf("x"));
  await([&] { return occurrences(log.text(), "cannot write /dev/full") == 1; });

  const auto file = AFile::create(dir.write("f", "abc"), events, false, true);
  file->read(makeEvent<BufferElement>(1), -1);
  file->read(makeEvent<BufferElement>(1));
  file->read(makeEvent<BufferElement>(1), 0);
  next<AFileIOExceptionOccurred>(*events);
  next<AFileIOExceptionOccurred>(*events);
  next<AFileIOCompleted>(*events);
}

TEST_F(Disk, EachFileKeepsItsOrderAndCompletionsWaitForRoom) {
  events->setEnqueuePredicate(std::make_shared<QueueThresholdPredicate>(events, 3));
  std::string expected;
  for (int i = 0; i < 100; ++i) expected += std::to_string(i) + " ";
  std::vector<std::jthread> writers;
  for (const char* name : {"a", "b", "c", "d"}) {
    writers.emplace_back([&, name] {
      const auto file = AFile::create(dir.path(name), events, true, false);
      for (int i = 0; i < 100; ++i) file->write(bufferOf(std::to_string(i) + " "));
    });
  }
  std::map<std::string, std::string> told;
  for (int i = 0; i < 400; ++i) {
    const auto done = next<AFileIOCompleted>(*events);
    told[done->getFile()->getFilename()] +=
        event_cast<AFileWriteRequest>(done->getRequest())->getBuffer()->asText();
  }
  for (const auto& [name, order] : told) {
    EXPECT_EQ(order, expected);
    EXPECT_EQ(readFile(name), expected);
  }
}

TEST_F(Disk, PoolGrowsPastAFileThatBlocks) {
  ASSERT_EQ(mkfifo(dir.path("pipe").c_str(), 0600), 0);
  AFile::create(dir.path("pipe"), events, false, false)->read(makeEvent<BufferElement>(1));
  AFile::create(dir.write("f", ""), events, false, true)->flush();
  next<SinkFlushedEvent>(*events);
  std::ofstream(dir.path("pipe")) << 'x';
  next<AFileIOCompleted>(*events);
}

TEST_F(Disk, WritesBeforeTheStopAndInDestroyAreDone) {
  const auto file = AFile::create(dir.path("f"), nullptr, true, false);
  sandstorm.getManager().createStage("s", handler({.destroy = [&] { file->write(bufferOf("!")); }}));
  for (int i = 0; i < 1000; ++i) file->write(bufferOf("x"));
  EXPECT_EQ(sandstorm.stop(), 0);
  EXPECT_EQ(readFile(dir.path("f")), std::string(1000, 'x') + "!");
  EXPECT_THROW(file->flush(), SinkClosedException);
}

TEST(DiskAlone, WorksWithNoRuntime) {
  const TempDir dir;
  const auto events = std::make_shared<FiniteQueue>();
  AFile::create(dir.path("f"), events, true, false)->write(bufferOf("alone"));
  EXPECT_EQ(next<AFileIOCompleted>(*events)->sizeCompleted, 5U);
  EXPECT_EQ(Sandstorm::getSandstorm(), nullptr);
}

}  // namespace
}  // namespace test
