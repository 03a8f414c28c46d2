#include "report/printable.hpp"

#include <gtest/gtest.h>

namespace millrace {
namespace {

TEST(Printable, WritesOutBytesThatAreNotUtf8) {
  EXPECT_EQ(as_utf8("é€𝄞\n"), "é€𝄞\n");
  EXPECT_EQ(as_utf8("\xe9t\xe9"), R"(\xe9t\xe9)");
  // Too long a form, a surrogate, a code beyond Unicode, and a character that is cut short.
  EXPECT_EQ(as_utf8("\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82"),
            R"(\xc0\x80 \xed\xa0\x80 \xf4\x90\x80\x80 \xe2\x82)");
}

TEST(Printable, WritesOutControlCharacters) { EXPECT_EQ(printable("é\x1b[2J\u009b"), R"(é\x1b[2J\xc2\x9b)"); }

TEST(Printable, CountsAndCutsWholeCharacters) {
  EXPECT_EQ(character_count("é€a"), 3);
  EXPECT_EQ(truncated("é€a", 2), "é€");
}

}  // namespace
}  // namespace millrace
