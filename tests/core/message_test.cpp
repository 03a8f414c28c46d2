#include "job/message.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "job/owned_mark.hpp"

namespace millrace {
namespace {

template <class T>
T as_received(const T& value) {
  return decode<T>(encode(value));
}

TEST(RankMessage, KeepsEveryNumber) {
  const std::vector<double> reals{INFINITY, -INFINITY, 0.1, 5e-324, 1.7e308};
  EXPECT_EQ(as_received(reals), reals);
  EXPECT_TRUE(std::isnan(as_received(std::nan(""))));
  const std::vector<std::int64_t> integers{INT64_MIN, -1, 0, (1LL << 53) + 1, INT64_MAX};
  EXPECT_EQ(as_received(integers), integers);
  EXPECT_EQ(as_received(UINT64_MAX), UINT64_MAX);
  EXPECT_EQ(from_plain_bytes<long double>(plain_bytes(1.0L / 3)), 1.0L / 3);
  const std::vector<std::optional<std::int64_t>> optionals{std::nullopt, 0};
  EXPECT_EQ(as_received(optionals), optionals);
}

TEST(RankMessage, KeepsTextThatIsNotUtf8) {
  const std::string name("donn\xe9\0\xff", 7);
  EXPECT_EQ(as_received(name), name);
}

TEST(RankMessage, KeepsAMarkWhole) {
  OwnedMark mark{MR_MARK_GAP, 1LL << 60, 7, {}, {1, {0, MR_SHARE_FLAWED}, true, true}, "{}"};
  mark.timebase.time_ns = 1'700'000'000'123'456'789;
  const OwnedMark received = as_received(mark);
  EXPECT_EQ(std::tie(received.kind, received.position, received.frames, received.shares, received.text),
            std::tie(mark.kind, mark.position, mark.frames, mark.shares, mark.text));
  EXPECT_EQ(received.timebase.time_ns, mark.timebase.time_ns);
}

TEST(RankMessage, OneThatIsCutShortIsRefused) {
  EXPECT_THROW(decode<std::string>(encode(std::string("name")).substr(0, 3)), std::runtime_error);
  EXPECT_THROW(from_plain_bytes<std::int64_t>("1234"), std::runtime_error);
}

}  // namespace
}  // namespace millrace
