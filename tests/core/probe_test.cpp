// What `pipeline probe` says of machines that are not at hand.
#include <gmock/gmock.h>

#include "core/checking_backend.hpp"
#include "probe/advice.hpp"
#include "probe/probe_report.hpp"

namespace millrace::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Measurements server() {
  return {
      "a CPU",
      16,
      std::int64_t{1} << 36,
      {{1, 10e9, 8e9}, {8, 70e9, 60e9}, {16, 90e9, 80e9}},
      "",
      GpuMeasurements{"a GPU",
                      {32, 16, 32, 16},
                      "",
                      {{1 << 10, {0.4e9}, {0.4e9}}, {1 << 20, {46e9}, {9e9}}, {1 << 26, {50e9, 50e9, 35e9}, {10e9}}}}};
}

// NOLINTBEGIN(bugprone-unchecked-optional-access)
TEST(Findings, NameTheLinkAndWhatFillsIt) {
  EXPECT_THAT(join(tuning_advice(server())),
              AllOf(HasSubstr("faster than 50.0 GB/s, or 35.0 GB/s while"), HasSubstr("Copies need 1 MiB"),
                    HasSubstr("5.0 times as fast"), HasSubstr("with 8 threads. Keep engine.threads"),
                    Not(HasSubstr("slot")), Not(HasSubstr("pageable copies win"))));
}

TEST(Findings, CountOnAMappingOnlyForAGpu) {
  Measurements measured = server();
  measured.host = {{1, 10e9, 8e9, 12e9}, {4, 40e9, 30e9, 48e9}, {8, 70e9, 60e9, 90e9}};
  EXPECT_THAT(join(tuning_advice(measured)), HasSubstr("with 4 threads. Keep engine.threads"));
  measured.gpu.reset();
  EXPECT_THAT(join(tuning_advice(measured)), HasSubstr("60.0 GB/s at best"));
}

TEST(Findings, ExplainASlowLinkAndWhyPinningDoesNotHelpIt) {
  Measurements measured = server();
  measured.gpu->link = {8, 4, 16, 16};
  measured.gpu->transfers = {{1 << 10, {0.2e9}, {0.4e9}}, {1 << 20, {3e9}, {3e9}}};
  EXPECT_THAT(join(tuning_advice(measured)),
              AllOf(HasSubstr("runs at 8 GT/s x4, and the card can do 16 GT/s x16"),
                    HasSubstr("no faster here, since one core copies"), HasSubstr("Below 1 MiB pageable copies win")));
}

TEST(Findings, BlameSlowReadsAndRefusedPinning) {
  Measurements measured = server();
  measured.host = {{1, 3e9, 2e9}, {2, 5e9, 4e9}};
  measured.gpu->transfers.clear();
  measure_transfers(*make_checking_backend({.refuses_to_pin = true}), 4 << 10, *measured.gpu);
  ASSERT_EQ(measured.gpu->transfers.size(), 2);
  EXPECT_EQ(measured.gpu->transfers[1].pinned.to_gpu, 0);
  EXPECT_GT(measured.gpu->transfers[1].pageable.both, 0);
  measured.gpu->transfers[1].pageable.to_gpu = 9e9;
  EXPECT_THAT(probe_table(measured), AllOf(HasSubstr("Pinning was refused (cannot pin)"),
                                           HasSubstr("4.0 GB/s at best, with 2 threads. That, and not the link")));
}
// NOLINTEND(bugprone-unchecked-optional-access)

std::string findings_of(const FolderRates& folder) {
  Measurements measured = server();
  measured.folder = folder;
  const Strings all = tuning_advice(measured);
  return all.at(all.size() - 2) + all.back();
}

TEST(Findings, BlameADiskThatIsSlowerThanOneFile) {
  EXPECT_THAT(findings_of({"/data", 16, 8e9, 80e9, 3.5e9, 36e9, 2.5e9, 2e9}),
              AllOf(HasSubstr("not cached to 2.5 GB/s"), HasSubstr("the link to the GPU is the limit"),
                    HasSubstr("long recording to 2 GB/s"), HasSubstr("each of several disks")));
}

TEST(Findings, BlameOneFileOnADiskThatTakesMore) {
  EXPECT_THAT(findings_of({"/data", 4, 8e9, 30e9, 3.5e9, 14e9, 28e9, 12e9}),
              AllOf(Not(HasSubstr("not cached")), HasSubstr("30 GB/s, on 4 cores; more cores"),
                    HasSubstr("one file is limited to 3.5 GB/s. Set `folders`"), HasSubstr("up to 12 GB/s")));
}

TEST(Findings, AskForNoFoldersWhereSeveralFilesTakeNoMore) {
  EXPECT_THAT(findings_of({"/dev/shm", 8, 8e9, 12e9, 3.5e9, 3.6e9}),
              AllOf(Not(HasSubstr("disk")), Not(HasSubstr("`folders`")), Not(HasSubstr("more cores"))));
}

}  // namespace
}  // namespace millrace::testing
