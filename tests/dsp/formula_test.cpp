#include <array>

#include "lib/jit/formula_parser.hpp"
#include "lib/jit/interpreter.hpp"
#include "reference.hpp"

namespace millrace {
namespace {

TEST(Interpreter, ComputesAComplexFormulaWithABroadcastConstant) {
  const Program program =
      parse_formula("where(abs(x) > 1, exp(x) / g, sqrt(x) * conj(x) ** 2) + 1j", {{"x", true}, {"g"}});
  Stream frames;
  frames.reshape({4, 3});
  const std::vector<std::int64_t> table = broadcast_table({3}, frames);
  const std::array<Operand, 2> operands{{{2, 12, 12}, {1, 0, 3, table.data()}}};
  const auto x = noise<Complex<double>>(50 * 12);
  const std::vector<double> g{2, -3, 0.5};

  std::vector<Exact> expected;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const Exact z = exact(x[i]);
    expected.push_back((std::abs(z) > 1 ? std::exp(z) / g[i % 3] : std::sqrt(z) * std::conj(z * z)) + Exact{0, 1});
  }
  auto out = poisoned<Complex<double>>(std::ssize(x));
  std::vector<double> scratch(program.instructions.size() * formula_batch);
  const auto data_of = [&](int operand) { return operand == 0 ? &x[0].re : g.data(); };
  interpret(program, operands, data_of, 12, std::ssize(x), scratch.data(), dtype_of<double>().complex(), out.data());
  EXPECT_TRUE(is_close(out, expected));
}

}  // namespace
}  // namespace millrace
