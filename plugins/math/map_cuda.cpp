#include <millrace/stage.hpp>

#include "lib/dsp/quantise.hpp"
#include "lib/gaps/gpu_shares.hpp"
#include "lib/gpu/elementwise_stage.hpp"
#include "lib/jit/formula_arguments.hpp"
#include "lib/jit/formula_fragment.hpp"
#include "math/map.hpp"

namespace millrace {
namespace {

class MapCuda : public Map {
 public:
  void start(Start& start) {
    upload_operands(start);
    std::vector<const void*> pointers;
    for (const Operand& operand : operands_) pointers.insert(pointers.end(), {operand.constant, operand.table});
    arguments_.operands = start.upload(pointers);
    if (!out_.dtype.is_float()) arguments_.clipped = start.gpu_counter("clipped", clipped_warning);
    shares_.start(start);
    clock_tables_.resize(start.lanes());
  }

 protected:
  Fragment fragment() const { return formula_fragment(program_, operands_, single_, out_); }
  FormulaArguments arguments(const GpuBlock& block, const mr_port& marked) {
    FormulaArguments arguments = arguments_;
    arguments.shares = shares_.upload(block, marked, out_.shape());
    SpanTable<FrameClock> clocks{};
    for_each_clock(block, [&](std::int64_t first, std::int64_t end, const FrameClock& clock) {
      arguments.clock = clock;
      if (end - first < block.steps()) clocks.append(end, 0, {clock});
    });
    if (clocks.end() > 0) arguments.clocks = clock_tables_[block.lane()].upload(clocks, block.stream());
    return arguments;
  }

 private:
  FormulaArguments arguments_{};
  GpuShares shares_;
  std::deque<DeviceBuffer> clock_tables_;  ///< By lane.
};

}  // namespace

MILLRACE_STAGE("map", ElementwiseStage<MapCuda>)

}  // namespace millrace
