#include <millrace/stage.hpp>

#include "filter/iir.hpp"
#include "lib/dsp/iir/cascade_cpu.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/gaps/zero_lost.hpp"

namespace millrace {
namespace {

class IirCpu : public Iir {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    setup.allocates(state_size() * std::int64_t{sizeof(double)});
  }

  void start(Start& start) {
    state_ = start.allocate<double>(state_size());
    broken_ = start.counter(broken_name, broken_warning);
  }

  void process(CpuBlock block) {
    planned_rate_.check(block.input());
    with_float_type(stream_.dtype, [&]<class T>(T) { filter(block, block.in<T>(), block.out<T>()); });
    mark_ringing(block);
  }

 private:
  template <class T>
  void filter(const CpuBlock& block, std::span<const T> in, std::span<T> out) {
    // As NaN, lost values are passed over too.
    std::int64_t lost = 0;
    if (has_gaps(block.input())) {
      std::ranges::copy(in, out.begin());
      for_each_lost(block.output(), shape_, [&](std::int64_t first, std::int64_t count) {
        std::fill_n(&out[first], count, recast<T>(RealOf<T>{NAN}));
        lost += count;
      });
      in = out;
    }
    const IirCascade<T> cascade(sections_, stream_.elements(), state_);
    vectorised([&] { broken_.add(cascade.filter(in.data(), out.data(), block.steps()) - lost); });
    if (lost > 0) zero_lost(block, shape_);
  }

  double* state_ = nullptr;
  Counter broken_;
};

}  // namespace

MILLRACE_STAGE("iir", IirCpu)

}  // namespace millrace
