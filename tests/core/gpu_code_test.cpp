#include "backend/gpu_code.hpp"

#include <gmock/gmock.h>

#include <filesystem>

#include "registry/registry.hpp"

namespace millrace {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;

std::vector<int> cards_that_run(const std::vector<GpuCode>& built) {
  std::vector<int> cards;
  for (const int card : {70, 75, 80, 86, 87, 89, 90, 100, 103, 110, 120}) {
    if (missing_code(built, {"card", 0, "", card}).empty()) cards.push_back(card);
  }
  return cards;
}

TEST(GpuCode, MachineCodeRunsOnLaterCardsOfItsGenerationButNotOnAJetson) {
  EXPECT_THAT(cards_that_run({{75}}), ElementsAre(75));
  EXPECT_THAT(cards_that_run({{80}}), ElementsAre(80, 86, 89));
  EXPECT_THAT(cards_that_run({{86}}), ElementsAre(86, 89));
  EXPECT_THAT(cards_that_run({{87}}), ElementsAre(87));
}

TEST(GpuCode, PtxRunsOnEveryLaterCardUnlessItIsForOneOrAFamily) {
  EXPECT_THAT(cards_that_run({{86, true}}), ElementsAre(86, 87, 89, 90, 100, 103, 110, 120));
  EXPECT_THAT(cards_that_run({{100, true, GpuCode::Scope::family}}), ElementsAre(100, 103));
  EXPECT_THAT(cards_that_run({{100, true, GpuCode::Scope::exact}}), ElementsAre(100));
}

TEST(GpuCode, WhatIsMissingIsSaidWithTheOptionToBuildWith) {
  const std::vector<GpuCode> built{{75}, {80}, {90}, {90, true}, {75}};
  EXPECT_EQ(missing_code(built, {"Orin", 0, "", 87}),
            "no code for Orin (sm_87), only for sm_75, sm_80, sm_90, compute_90; build it with "
            "-DCMAKE_CUDA_ARCHITECTURES=87");
  EXPECT_THAT(missing_code(built, {"B200", 0, "", 100, false}),
              AllOf(HasSubstr("driver is too old"), EndsWith("=100")));
  EXPECT_EQ(missing_code(built, {"H100", 0, "", 90, false}), "");
}

TEST(GpuCode, AFileThatSaysNothingIsNotHeldAgainstACard) {
  for (const char* file : {"/proc/self/exe", "/proc/self/status", "/dev/null", "/absent"})
    EXPECT_EQ(missing_code(read_gpu_code(file), {"card", 0, "", 10}), "") << file;
}

TEST(GpuCode, TheBackEndShowsTheCardsThatEveryShippedKernelRunsOn) {
  if (!std::filesystem::exists(cuda_library(library_dir()))) GTEST_SKIP() << "built without CUDA";
  const std::vector<GpuCode> shown = read_gpu_code(cuda_library(library_dir()));
  ASSERT_FALSE(shown.empty());
  int compared = 0;
  for (const auto& plugin : std::filesystem::directory_iterator(library_dir() + "/plugins")) {
    const std::vector<GpuCode> built = read_gpu_code(plugin.path());
    if (built.empty()) continue;
    EXPECT_EQ(cards_that_run(built), cards_that_run(shown)) << plugin;
    ++compared;
  }
  EXPECT_GT(compared, 0);
}

}  // namespace
}  // namespace millrace
