#include <millrace/stage.hpp>

#include "astronomy/stokes.hpp"
#include "lib/dsp/stokes/stokes.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

/// `inner` may be a constant, so that the outer loop is the one that is vectorised.
template <class R, class Count>
void compute_stokes(const R* __restrict in, R* __restrict out, std::int64_t outer, Count inner) {
  for (std::int64_t row = 0; row < outer; ++row, in += 4 * inner, out += 4 * inner) {
    for (std::int64_t i = 0; i < inner; ++i) {
      const auto values = stokes_of<R>({in[2 * i], in[2 * i + 1]}, {in[2 * (inner + i)], in[2 * (inner + i) + 1]});
      unrolled<4>([&](auto parameter) { out[parameter * inner + i] = values[parameter]; });
    }
  }
}

struct StokesCpu : Stokes {
  void process(CpuBlock block) const {
    const auto compute = [&]<class R>(R) {
      const R* const in = block.in<R>().data();
      R* const out = block.out<R>().data();
      const std::int64_t outer = block.steps() * pairs_ / inner_;
      vectorised([&] {
        inner_ == 1 ? compute_stokes(in, out, outer, std::integral_constant<int, 1>())
                    : compute_stokes(in, out, outer, inner_);
      });
    };
    dtype_.bits() == 32 ? compute(float{}) : compute(double{});
  }
};

}  // namespace

MILLRACE_STAGE("stokes", StokesCpu)

}  // namespace millrace
