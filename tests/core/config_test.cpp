#include "config/config.hpp"

#include <gmock/gmock.h>

#include <millrace/stage/error.hpp>

#include "config/dtype_names.hpp"
#include "config/quantity.hpp"
#include "config/yaml_parser.hpp"

namespace millrace {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string problems_of(const std::string& yaml, const Strings& overrides = {}) {
  try {
    parse_config(yaml, "a.yaml", overrides).problems.raise();
  } catch (const ConfigError& error) {
    return error.what();
  }
  return "";
}

std::string param(const Config& config, int stage, const std::string& name) {
  const Node* node = config.stages.at(stage).params.find(name);
  return node != nullptr ? node->text : "(absent)";
}

TEST(Quantity, ReadsUnitsAndPrefixes) {
  const std::vector<std::tuple<std::string, double, std::string>> cases{
      {"4MiB", 4194304, "B"}, {"4 mb", 4e6, "B"},   {"2.4 MHz", 2.4e6, "Hz"}, {"2.4e6", 2.4e6, ""},
      {"20 MS/s", 2e7, "Hz"}, {"250ms", 0.25, "s"}, {"1_000_000", 1e6, ""},   {"-5khz", -5e3, "Hz"},
      {"+.5", 0.5, ""},       {"0x10", 16, ""},     {"2min", 120, "s"},       {"3 Msps", 3e6, "Hz"},
      {"5 mHz", 5e-3, "Hz"},  {"010", 10, ""}};
  for (const auto& [written, value, unit] : cases) {
    const Quantity quantity = parse_quantity(written).value_or(Quantity{});
    EXPECT_EQ(quantity.real, value) << written;
    EXPECT_EQ(quantity.unit, unit) << written;
  }
}

TEST(Quantity, KeepsWholeNumbersExact) {
  const auto integer = [](const char* written) { return parse_quantity(written).value_or(Quantity{}).integer; };
  EXPECT_EQ(integer("9007199254740993"), 9007199254740993);
  EXPECT_EQ(integer("1.1k"), 1100);
  EXPECT_EQ(integer("1.5"), std::nullopt);
  EXPECT_EQ(integer("1e19"), std::nullopt);
}

TEST(Quantity, RefusesWhatItWouldHaveToGuess) {
  for (const char* written : {"", "2,4", "2.4 mhz", "10m", "nan", "inf", "1e999", "4 apples", "1 2", "+-1"}) {
    EXPECT_FALSE(parse_quantity(written)) << written;
  }
}

TEST(Dtype, KnowsOtherToolsSpellings) {
  const std::map<std::string, std::string> cases{{"ci16_be", "ci16_be"}, {"rf32_le", "f32"}, {"complex64", "cf32"},
                                                 {"sc16", "ci16"},       {"CS8", "ci8"},     {"fc32", "cf32"},
                                                 {"i8", "i8"},           {"<i8", "i64"},     {">c16", "cf64_be"},
                                                 {"|u1", "u8"},          {"UInt16", "u16"},  {"ru8_be", "u8"}};
  for (const auto& [written, ours] : cases) EXPECT_EQ(text(parse_dtype(written)), ours) << written;
  for (const char* written : {"", "f16", "rf16", "i17", "c8", "cf32x", "i-8", "i272", "complex65"})
    EXPECT_EQ(parse_dtype(written).code, 0) << written;
}

TEST(Config, NamesDefaultToTheTypeAndAreNumbered) {
  const Config config = parse_config("stages: [{type: fft}, {type: FFT}, {type: x, name: fft_2}]", "");
  EXPECT_EQ(config.stages[0].name, "fft");
  EXPECT_EQ(config.stages[1].name, "fft_3");
}

TEST(Config, NumbersThousandsOfStagesOfOneType) {
  const Config config = parse_config("stages: [" + join(Strings(5000, "{type: fft}")) + "]", "");
  EXPECT_EQ(config.stages.back().name, "fft_5000");
}

TEST(Config, FindsTheUseOfAVariableInUtf16) {
  std::string utf16 = "\xff\xfe";
  for (const char c : std::string("engine: {streams: '${n}'}\nstages: [{type: x}]")) utf16 += {c, '\0'};
  EXPECT_EQ(problems_of(utf16, {"vars.n=2"}), "");
}

TEST(Config, VariablesKeepTheirTypeAloneAndJoinText) {
  const Config config = parse_config(R"(
vars: {n: 8, dims: [2, "${n}"], stem: "run${n}"}
stages: [{type: x, shape: "${dims}", path: "${config_dir}/${stem}.$${n}"}])",
                                     "/data/a.yaml", {"vars.n=9"});
  EXPECT_EQ(config.stages[0].params.find("shape")->items.at(1).text, "9");
  EXPECT_EQ(param(config, 0, "path"), "/data/run9.${n}");
}

TEST(Config, SetReplacesAndAddsParameters) {
  const Config config =
      parse_config("stages: [{type: x, a: 1}]", "", {"x.a=2", "x.path=-", "x.listen=[::1]:80", "engine.block=1MiB"});
  EXPECT_EQ(param(config, 0, "a"), "2");
  EXPECT_EQ(param(config, 0, "path"), "-");
  EXPECT_EQ(param(config, 0, "listen"), "[::1]:80");
  EXPECT_EQ(config.engine.block_bytes, 1 << 20);
  EXPECT_EQ(param(parse_config("stages: [{type: x}]", "", {"x.path=take #1.npy"}), 0, "path"), "take #1.npy");
  EXPECT_EQ(param(parse_config("stages: [{type: x, a: 1}]", "", {"x.a=null"}), 0, "a"), "(absent)");
}

TEST(Config, ReadsABomCrlfAndMergeKeys) {
  const Config config = parse_config("\xef\xbb\xbfstages:\r\n- &a {type: x, p: 1, q: 2}\r\n- {<<: *a, q: 3}\r\n", "");
  EXPECT_EQ(param(config, 1, "p"), "1");
  EXPECT_EQ(param(config, 1, "q"), "3");
}

TEST(Config, ReportsEveryProblemWithItsLine) {
  EXPECT_THAT(
      problems_of("engine:\n  strems: 2\n  block: 2 MHz\nstage: 1\nstages:\n- {type: x, a: '${b}'}\n- {}",
                  {"y.a=1", "vars.z=1"}),
      AllOf(HasSubstr("a.yaml:2:3: unknown parameter 'strems' of engine; did you mean 'streams'?"),
            HasSubstr("a.yaml:3:3: block must be a whole number in B"), HasSubstr("a.yaml:4:1: unknown key 'stage'"),
            HasSubstr("a.yaml:6:13: unknown variable 'b'"), HasSubstr("a.yaml:7:3: a stage needs a 'type'"),
            HasSubstr("--set y.a=1: no stage is named 'y'"), HasSubstr("no variable 'z'")));
}

TEST(Config, NamesTheCauseOfCommonSlips) {
  EXPECT_THAT(problems_of("stages:\n\t- {type: x}"), HasSubstr("not tabs"));
  EXPECT_THAT(problems_of("stages: [{type: x, a: ${n}}]"), HasSubstr("put quotes"));
  EXPECT_THAT(problems_of("stages: [{type: x, a: 1, a: 2}]"), HasSubstr("'a' is given twice"));
  EXPECT_THAT(problems_of("engine: {latency: 0,5}\nstages: [{type: x}]"), HasSubstr("without a comma"));
  EXPECT_THAT(problems_of("vars: {a: '${a}'}\nstages: [{type: '${a}'}]"), HasSubstr("refers to itself"));
  EXPECT_THAT(problems_of(""), HasSubstr("'stages:'"));
}

TEST(Config, RefusesEndlessExpansion) {
  std::string yaml = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 12; ++i) yaml += text("a", i, ": &a", i, " [", join(Strings(10, text("*a", i - 1))), "]\n");
  EXPECT_THAT(problems_of(yaml), HasSubstr("aliases"));
  EXPECT_THAT(problems_of("a: &a [*a]"), HasSubstr("nested"));
}

TEST(Config, CountsTheValuesOfAliasesExactly) {
  // The top map, a list of 999 values, and a list of 998 aliases to that: 1 + 1000 + 1 + 998,000 values.
  const std::string yaml = "a: &a [" + join(Strings(999, "0")) + "]\nb: [" + join(Strings(998, "*a"));
  const auto with_more = [&](int count) { return yaml + ", " + join(Strings(count, "0")) + "]"; };
  EXPECT_EQ(parse_yaml(with_more(998), "", false).find("b")->items.size(), 2 * 998);
  EXPECT_THAT(problems_of(with_more(999)), HasSubstr("more than 1000000 values"));
}

}  // namespace
}  // namespace millrace
