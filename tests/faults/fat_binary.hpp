#pragma once

#include <array>
#include <cstdint>

/// Makes a library look as if nvcc had put machine code for one architecture in it.
struct FatBinary {
  std::array<std::uint32_t, 4> header{0xba55ed50, 0x100001, 64, 0};
  std::array<std::uint32_t, 7> entry{0x1010002, 64};
  std::uint32_t architecture = 0;
  std::array<std::uint32_t, 8> rest{};
};

#define MILLRACE_PRETEND_CODE_FOR(number) \
  __attribute__((section(".nv_fatbin"), used)) constexpr FatBinary pretended { .architecture = (number) }
