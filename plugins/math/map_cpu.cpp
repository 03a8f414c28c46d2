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
    std::int64_t clipped = 0;
    for_each_clock(block, [&](std::int64_t first, std::int64_t end, FrameClock clock) {
      const auto from_first = [&](const mr_port& port) {
        return static_cast<char*>(port.data) + first * port.frame_bytes;
      };
      const auto data_of = [&](int operand) -> const void* {
        if (operands_[operand].per_frame == 0) return operands_[operand].constant;
        return operands_[operand].repeat > 1 ? block.input(operand).data : from_first(block.input(operand));
      };
      std::array<std::int64_t, max_map_inputs> phases{};
      for (int i = 0; i < block.inputs(); ++i) phases.at(i) = block.input(i).phase + first;
      clock.position += first;
      clipped += interpret(program_, operands_, data_of, elements, (end - first) * elements, block.scratch<R>(),
                           out_.dtype, from_first(block.output()), clock, phases);
    });
    if (clipped > 0) clipped_.add(clipped);
  }

  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("map", MapCpu)

}  // namespace millrace
