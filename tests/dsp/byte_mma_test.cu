// Each generation's code for products of bytes, run on whichever card there is.
#include <gtest/gtest.h>

#include <array>
#include <memory>
#include <numeric>
#include <random>

#include "lib/gpu/byte_mma.cuh"
#include "lib/gpu/launch.cuh"

namespace millrace {
namespace {

/// Sixteen rows of A and then eight of B, each of 32 bytes, and the sums of their products.
struct Matrices {
  std::array<std::array<std::uint32_t, 8>, 24> rows;
  std::array<std::array<int, 8>, 16> sums;
};

template <bool SignedA, bool SignedB, int Arch>
__global__ void multiply(Matrices* matrices) {
  const std::size_t row = threadIdx.x / 4;
  const std::size_t word = threadIdx.x % 4;
  const auto part = [&](std::size_t first) {
    return ByteRows{matrices->rows[first + row][word], matrices->rows[first + row][word + 4]};
  };
  MmaSums sums{1, 1, 1, 1};
  mma_16x8<SignedA, SignedB, Arch>(sums, part(0), part(8), part(16));
  matrices->sums[row][2 * word] = sums.upper_even;
  matrices->sums[row][2 * word + 1] = sums.upper_odd;
  matrices->sums[row + 8][2 * word] = sums.lower_even;
  matrices->sums[row + 8][2 * word + 1] = sums.lower_odd;
}

template <class A, class B>
void expect_products(Matrices& matrices) {
  constexpr bool signed_a = std::is_signed_v<A>;
  constexpr bool signed_b = std::is_signed_v<B>;
  decltype(matrices.sums) expected{};
  for (int i = 0; i < 16; ++i) {
    for (int j = 0; j < 8; ++j) {
      const auto* const a = reinterpret_cast<const A*>(matrices.rows[i].data());
      const auto* const b = reinterpret_cast<const B*>(matrices.rows[16 + j].data());
      expected[i][j] = std::inner_product(a, a + 32, b, 1);
    }
  }
  for (const auto kernel :
       {multiply<signed_a, signed_b, 700>, multiply<signed_a, signed_b, 750>, multiply<signed_a, signed_b, 800>}) {
    matrices.sums = {};
    kernel<<<1, warp_size>>>(&matrices);
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(matrices.sums, expected) << "signed: " << signed_a << ", " << signed_b;
  }
}

TEST(ByteMma, EachGenerationGivesTheExactProducts) {
  int devices = 0;
  if (cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) GTEST_SKIP() << "no GPU";
  Matrices* pinned = nullptr;
  ASSERT_EQ(cudaMallocHost(&pinned, sizeof(Matrices)), cudaSuccess);
  const std::unique_ptr<Matrices, cudaError_t (*)(void*)> matrices(pinned, cudaFreeHost);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  for (auto& row : matrices->rows) std::ranges::generate(row, std::ref(random));
  expect_products<std::int8_t, std::int8_t>(*matrices);
  expect_products<std::int8_t, std::uint8_t>(*matrices);
  expect_products<std::uint8_t, std::int8_t>(*matrices);
  expect_products<std::uint8_t, std::uint8_t>(*matrices);
}

}  // namespace
}  // namespace millrace
