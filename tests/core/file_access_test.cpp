// Sources whose files are mapped or pinned, and how the run chooses between those ways.
#include "plan/file_access.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "core/rig.hpp"
#include "plugins/word.hpp"
#include "runtime/files/copy_past_cache.hpp"

namespace millrace::testing {
namespace {

using ::testing::HasSubstr;
using FileAccessOn = OnEachBackend;

constexpr std::int64_t stored_frames = 20'000;
constexpr std::int64_t word_bytes = sizeof(probes::Word);
constexpr double mib = 1 << 20;

/// What `ramp` gives, after a header.
class StoredFile {
 public:
  explicit StoredFile(std::int64_t header = 0) : header_(header) {
    std::ofstream file(path_);
    file << std::string(header, 'h');
    for (const std::uint32_t value : source_values(stored_frames)) {
      const probes::Word word = probes::Word::of(value);
      file.write(reinterpret_cast<const char*>(&word), sizeof word);
    }
  }
  StoredFile(const StoredFile&) = delete;
  StoredFile& operator=(const StoredFile&) = delete;
  ~StoredFile() { unlink(path_.c_str()); }

  void cut_to(std::int64_t bytes) const { std::filesystem::resize_file(path_, bytes); }
  std::string source(std::int64_t frames) const {
    return text("{name: in, type: stored, path: '", path_, "', offset: ", header_, ", frames: ", frames, "}");
  }
  /// There and back.
  std::string job(std::int64_t frames = stored_frames, const std::string& engine = "block: 4800") const {
    return text("engine: {", engine, "}\nstages: [", source(frames), ", {type: h2d}, {type: d2h}, {type: collect}]");
  }

 private:
  std::int64_t header_;
  std::string path_ = text(::testing::TempDir(), "millrace_stored_", getpid());
};

Target with_access(const std::string& backend, FileAccess access, bool is_forced = true) {
  Target target = target_for(backend);
  target.file_access = access;
  target.forces_file_access = is_forced;
  target.can_pin_files = true;
  return target;
}

Values played(std::int64_t frames) {
  const Values once = source_values(stored_frames);
  Values values(frames);
  for (std::int64_t frame = 0; frame < frames; ++frame) values[frame] = once[frame % stored_frames];
  return values;
}

TEST_P(FileAccessOn, EveryWayGivesTheSameFrames) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 18; ++trial) {
    const auto access = static_cast<FileAccess>(trial % 3);
    const StoredFile file(random() % 5000);
    const std::int64_t frames = stored_frames + static_cast<std::int64_t>(random() % stored_frames);
    const std::string job = file.job(frames, text("block: ", 600 + random() % 9000, ", threads: ", 1 + random() % 5,
                                                  trial % 2 == 0 ? "" : text(", streams: ", 1 + random() % 6)));
    SCOPED_TRACE(job);
    const Statistics end = finish(*start_run(with_access(GetParam(), access), job, {.seed = random()}, trial % 4 < 2));
    ASSERT_EQ(end.error, "");
    ASSERT_EQ(collected(0), played(frames));
    const StageStatistics& source = stage_named(end, "in");
    EXPECT_EQ(count_of(source, "pinned_bytes") > 0, access == FileAccess::pin && GetParam() != "cpu");
    EXPECT_EQ(count_of(source, "mapped_bytes") > 0, access != FileAccess::read);
  }
}

TEST_P(FileAccessOn, WindowsAreOnlyOfTheFirstOutput) {
  const StoredFile file;
  std::string source = file.source(stored_frames);
  source.replace(source.find("stored,"), 6, "stored_pair");
  const Statistics end = finish(
      *start_run(with_access(GetParam(), FileAccess::pin), text(R"(
engine: {block: 4800}
stages: [)",
                                                                source, R"(, {type: h2d}, {type: d2h}, {type: collect},
         {type: h2d, from: in.1}, {type: d2h}, {type: collect, id: 1}])")));
  ASSERT_EQ(end.error, "");
  EXPECT_EQ(collected(0), played(stored_frames));
  EXPECT_EQ(collected(1), Values(stored_frames, 7));
}

MILLRACE_ON_EACH_BACKEND(FileAccessOn);

TEST(PinnedWindows, AreNeverMoreThanTwo) {
  const StoredFile file;
  MemoryLog log;
  finish(*start_run(with_access("checking", FileAccess::pin), file.job(5 * stored_frames), {.log = &log}));
  EXPECT_EQ(log.most_pinned_windows, 2);
  EXPECT_EQ(log.pinned_windows, 0);
}

TEST(PinnedWindows, ThatAreRefusedAreReadAfterAll) {
  const StoredFile file(7);
  for (const int granted : {0, 2}) {
    int asked = 0;
    const auto refuse = [&](std::span<std::byte> /*pages*/) {
      if (++asked > granted) throw std::runtime_error("cannot pin");
    };
    const Statistics end = finish(*start_run(with_access("checking", FileAccess::pin), file.job(), {.on_pin = refuse}));
    EXPECT_EQ(end.error, "");
    EXPECT_EQ(collected(0), played(stored_frames));
    EXPECT_EQ(asked, granted + 1);
  }
}

TEST(PinnedWindows, OfAFileThatIsCutShortGiveAnErrorAndNoZeros) {
  for (const bool is_refused : {false, true}) {
    const StoredFile file;
    const auto cut = [&](std::span<std::byte> pages) {
      file.cut_to(1000);
      if (is_refused) throw std::runtime_error("cannot pin");
      std::ranges::fill(pages, std::byte{});
    };
    // The stream is one window long, so no reader can be the one to notice.
    const Statistics end = finish(*start_run(with_access("checking", FileAccess::pin),
                                             file.job(1600, "block: 4800, threads: 1"), {.on_pin = cut}));
    EXPECT_THAT(end.error, HasSubstr("stage 'in': the file became shorter while it was being read"));
    EXPECT_EQ(collected(0), Values());
  }
}

TEST(PinnedWindows, LoseNothingWhenAnyCallOfTheBackEndFails) {
  const StoredFile file;
  for (std::int64_t call = 0; call < 400; call += 3) {
    const Statistics end =
        finish(*start_run(with_access("checking", FileAccess::pin), file.job(6000), {.failing_call = call}));
    const Values found = collected(0);
    ASSERT_EQ(found, played(end.error.empty() ? 6000 : std::ssize(found))) << call;
  }
}

TEST(MappedFile, ThatIsCutShortGivesAnErrorAndNoZeros) {
  // In the last page no fault tells of it.
  for (const std::int64_t left : {std::int64_t{0}, std::int64_t{50'000}, stored_frames * word_bytes - 100}) {
    const StoredFile file;
    const auto run = start_run(with_access("cpu", FileAccess::map), file.job(1'000'000'000));
    ASSERT_TRUE(await_frames(stored_frames));
    file.cut_to(left);
    EXPECT_THAT(finish(*run).error, HasSubstr("stage 'in': the file became shorter"));
    const Values found = collected(0);
    EXPECT_EQ(found, played(std::ssize(found)));
  }
}

TEST(ReadFile, BeyondTheOutputIsRefused) {
  const StoredFile file;
  for (const FileAccess access : {FileAccess::read, FileAccess::map}) {
    for (const char* excess : {"excess: 1, ", "excess: -100000, "}) {
      std::string job = file.job();
      job.insert(job.find("offset"), excess);
      EXPECT_THAT(finish(*start_run(with_access("cpu", access), job)).error, HasSubstr(" of an output of "));
    }
  }
}

TEST(CopyPastCache, CopiesJustItsBytesAtAnyAlignment) {
  std::vector<std::byte> from(40000);
  std::ranges::generate(from, [random = std::mt19937(1)]() mutable { return std::byte(1 + random() % 255); });
  for (int at = 0; at < 70; ++at) {
    for (const int bytes : {0, 1, 64, 4095, 4160, 16384, 16447, 39000}) {
      std::vector<std::byte> found(40000);
      std::vector<std::byte> expected(40000);
      copy_past_cache(found.data() + at, from.data() + at / 3, bytes);
      std::copy_n(from.begin() + at / 3, bytes, expected.begin() + at);
      ASSERT_EQ(found, expected);
    }
  }
}

TEST(FileAccessPlan, FollowsTheCoresTheLengthAndTheReaders) {
  const StoredFile file;
  const auto access = [&](int cores, const std::string& job, FileAccess allowed = FileAccess::pin) {
    Target target = with_access("checking", allowed, false);
    target.cores = cores;
    return plan_for(target, job).stages[0].file_access;
  };
  const std::string job = file.job(1 << 30, "");
  EXPECT_EQ(access(4, job), FileAccess::pin);
  EXPECT_EQ(access(16, job), FileAccess::map);
  EXPECT_EQ(access(4, job, FileAccess::read), FileAccess::read);
  EXPECT_EQ(access(4, file.job(1 << 20, "")), FileAccess::read);
  EXPECT_EQ(access(4, file.job(1 << 30, "graphs: true")), FileAccess::map);
  EXPECT_EQ(access(4, file.job(1 << 30, "block: 512MiB")), FileAccess::map);
  EXPECT_EQ(access(4, file.job(1 << 30, "memory: pageable")), FileAccess::read);
  const std::string upload = text("stages: [", file.source(1 << 30), ", {type: h2d}, {type: d2h}, {type: collect}, ");
  EXPECT_EQ(access(4, upload + "{type: collect, from: in, place: cpu}]"), FileAccess::read);
  EXPECT_EQ(access(4, upload + "{type: drip}, {type: collect}]"), FileAccess::map);
}

TEST(FileAccessPlan, KeepsTheRingInALargeCacheUnlessCoresAreSoFewThatItPins) {
  const StoredFile file;
  const auto plan_on = [&](int cores, std::int64_t cache_mib) {
    Target target = with_access("checking", FileAccess::pin, false);
    target.cores = cores;
    target.shared_cache_bytes = cache_mib << 20;
    return plan_for(target, file.job(1 << 30, ""));
  };
  const auto keeps = [](const Plan& plan) { return keeps_ring_in_cache(plan, plan.stages[0]); };
  EXPECT_TRUE(keeps(plan_on(8, 300)));
  EXPECT_FALSE(keeps(plan_on(16, 100)));
  EXPECT_FALSE(keeps(plan_on(4, 300)));
  EXPECT_EQ(plan_on(8, 100).stages[0].file_access, FileAccess::pin);
}

TEST(FileAccessPlan, GivesEveryCoreAWorkerWhereTheyAreFew) {
  const auto plan_on = [](int cores, const std::string& engine = "") {
    Target target = target_for("checking");
    target.cores = cores;
    return plan_for(target,
                    "engine: {" + engine + "}\nstages: [{type: ramp}, {type: h2d}, {type: d2h}, {type: collect}]");
  };
  EXPECT_EQ(plan_on(2).engine.threads, 2);
  EXPECT_EQ(plan_on(8).engine.threads, 8);
  EXPECT_TRUE(plan_on(8).shares_cores);
  EXPECT_FALSE(plan_on(16).shares_cores);
  EXPECT_FALSE(plan_on(2, "block: 32KiB").shares_cores);
}

}  // namespace
}  // namespace millrace::testing
