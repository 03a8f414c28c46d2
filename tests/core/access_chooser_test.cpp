// How a source's readers are told to read, on hosts whose speeds are made up.
#include "runtime/files/access_chooser.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace millrace::testing {
namespace {

constexpr std::int64_t piece_bytes = 1 << 20;

/// Rates are in GB/s: of one reader in each way, and then of the whole stream.
struct HostRates {
  double read = 1;
  double map = 1;
  double pinning = 0;
  double link = 50;
  double memory = 1000;  ///< Beyond this, readers only slow each other.
};

struct Played {
  std::map<FileAccess, double> shares;  ///< Of the time.
  double rate = 0;
  double busy_readers = 0;
};

/// A run on a clock of its own.
class ChooserRun {
 public:
  ChooserRun(int readers, bool may_pin)
      : readers_(readers), chooser_(readers, may_pin, [this] { return disk_bytes_; }) {}

  Played play(const HostRates& host, double seconds, std::int64_t disk_bytes_of_each = 0) {
    Played played;
    for (const Clock::time_point end = now_ + lasting(seconds); now_ < end;) {
      const FileAccess way = chooser_.for_copy();
      const int readers = std::min(readers_, chooser_.most_readers());
      const double alone = way == FileAccess::map ? host.map : host.read;
      const double each = std::min(alone, host.memory / readers) * jitter_(random_);
      const double step = piece_bytes * 1e-9 / (chooser_.pins() ? host.pinning : std::min(host.link, readers * each));
      played.shares[chooser_.pins() ? FileAccess::pin : way] += step / seconds;
      played.rate += piece_bytes * 1e-9 / seconds;
      played.busy_readers += piece_bytes * 1e-9 / each / seconds;
      now_ += lasting(step);
      disk_bytes_ += disk_bytes_of_each;
      chooser_.note(way, piece_bytes, now_ - lasting(piece_bytes * 1e-9 / each), now_);
    }
    return played;
  }

 private:
  static Clock::duration lasting(double time) {
    return std::chrono::round<Clock::duration>(std::chrono::duration<double>(time));
  }

  int readers_;
  std::int64_t disk_bytes_ = 0;
  AccessChooser chooser_;
  Clock::time_point now_ = Clock::now();
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::uniform_real_distribution<> jitter_{0.9, 1.1};
};

TEST(AccessChooser, SettlesOnTheQuickestWayAndFollowsAChange) {
  const std::vector<std::pair<HostRates, FileAccess>> hosts{
      {{.read = 3, .map = 5, .pinning = 30}, FileAccess::pin},
      {{.read = 7, .map = 10, .pinning = 30}, FileAccess::map},
      {{.read = 7, .map = 4, .pinning = 10}, FileAccess::read},
      {{.read = 3, .map = 5, .pinning = 5, .link = 5}, FileAccess::map},
      {{.read = 2, .map = 1, .pinning = 20}, FileAccess::pin}};
  ChooserRun lasting(4, true);
  for (const auto& [host, best] : hosts) {
    EXPECT_GT(ChooserRun(4, true).play(host, 0.5).shares[best], 0.85);
    lasting.play(host, 5);
    EXPECT_GT(lasting.play(host, 2).shares[best], 0.9);
  }
}

TEST(AccessChooser, OnlyReadsWhileADiskIsInUse) {
  ChooserRun run(4, true);
  const HostRates host{.read = 3, .map = 5, .pinning = 30};
  EXPECT_GT(run.play(host, 0.5, piece_bytes).shares[FileAccess::read], 0.99);
  EXPECT_GT(run.play(host, 0.5).shares[FileAccess::pin], 0.8);
}

TEST(AccessChooser, DoesNotPinUnlessItMay) {
  EXPECT_EQ(ChooserRun(4, false).play({.read = 3, .map = 5, .pinning = 30}, 0.5).shares[FileAccess::pin], 0);
}

TEST(AccessChooser, StopsReadersThatAddNothingAndTakesThemBackWhenTheyDo) {
  ChooserRun run(14, false);
  const HostRates slow_memory{.read = 4, .map = 5, .memory = 30};
  run.play(slow_memory, 3);
  const Played settled = run.play(slow_memory, 5);
  EXPECT_GT(settled.rate, 0.95 * 30);
  EXPECT_LT(settled.busy_readers, 7.5);
  const HostRates slow_cores{.read = 2.5, .map = 3};
  run.play(slow_cores, 0.2);
  EXPECT_GT(run.play(slow_cores, 5).rate, 0.95 * 14 * 3);
}

}  // namespace
}  // namespace millrace::testing
