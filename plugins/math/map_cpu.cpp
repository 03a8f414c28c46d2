#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gaps/zero_lost.hpp"
#include "lib/jit/interpreter.hpp"
#include "math/map.hpp"

namespace millrace {
namespace {

class MapCpu : public Map {
 public:
  void configure(Setup& setup) {
    Map::configure(setup);
    setup.scratch(scratch_bytes());
  }

  bool absorb(Neighbour& neighbour) {
    const bool accepts = Map::absorb(neighbour);
    neighbour.scratch(scratch_bytes());
    return accepts;
  }

  void start(Start& start) {
    upload_operands(start);
    if (!out_.dtype.is_float()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    single_ ? evaluate<float>(block) : evaluate<double>(block);
    if (has_gaps(block.output())) zero_lost(block, out_.shape());
  }

 private:
  std::int64_t scratch_bytes() const { return std::ssize(program_.instructions) * formula_batch * (single_ ? 4 : 8); }

  template <class R>
  void evaluate(const CpuBlock& block) const {
    const std::int64_t elements = out_.elements();
    const std::int64_t clipped = interpret(
        program_, operands_, [&](int operand) { return data_of(operand, block); }, elements, block.steps() * elements,
        block.scratch<R>(), out_.dtype, block.output().data);
    if (clipped > 0) clipped_.add(clipped);
  }

  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("map", MapCpu)

}  // namespace millrace
