#include "lib/dsp/transpose.hpp"

#include <cstring>

#include "reference.hpp"

namespace millrace {
namespace {

TEST(TransposeMatrix, MovesElementsOfAnySizeAndLeavesThePaddingAlone) {
  for (const std::int64_t size : {1, 2, 4, 8, 16}) {
    for (const auto& [rows, columns] : {std::pair<std::int64_t, std::int64_t>{1, 70}, {64, 64}, {131, 37}, {200, 1}}) {
      const std::vector<std::int8_t> in = noise<std::int8_t>(rows * (columns + 3) * size);
      std::vector<std::int8_t> expected = noise<std::int8_t>(columns * (rows + 5) * size, 2);
      std::vector<std::int8_t> found = expected;
      for (std::int64_t i = 0; i < rows * columns; ++i) {
        std::memcpy(&expected[(i % columns * (rows + 5) + i / columns) * size],
                    &in[(i / columns * (columns + 3) + i % columns) * size], size);
      }
      transpose_matrix(size, rows, columns, in.data(), columns + 3, found.data(), rows + 5);
      EXPECT_EQ(found, expected) << size << " bytes, " << rows << " by " << columns;
    }
  }
}

}  // namespace
}  // namespace millrace
