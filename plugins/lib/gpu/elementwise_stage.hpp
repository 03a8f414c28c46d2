// Makes a GPU stage of one that only gives a fragment.
#pragma once

#include <millrace/stage/setup.hpp>
#include <new>

#include "lib/dsp/rounding.hpp"
#include "lib/gpu/elementwise_job.hpp"
#include "lib/jit/kernel_fusion.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {

/// `Rules` has configure, start, `Fragment fragment()`, and `arguments(block, marked)`, where `marked` is a port with
/// the gaps of its results. If no neighbour takes the fragment, the stage runs it in a kernel of its own.
/// There it has two more members: `inputs`, with the address of each input's frames, and their `phases` (see mr_port).
template <class Rules>
class ElementwiseStage : public Rules {
 public:
  void configure(Setup& setup) {
    Rules::configure(setup);
    elements_ = setup.output().elements();
    reads_input_ = setup.input().elements() == elements_ && std::round(setup.period(0)) == 1;
    fusion_.configure(setup.input(), setup.output());
    Fragment fragment = Rules::fragment();
    if (setup.inputs() == 1 && setup.input().shape() == setup.output().shape()) setup.offer(fragment);
    fragment.members += text(" std::array<const void*, ", ElementwiseJob::max_inputs, "> inputs;",
                             " std::array<std::int64_t, ", ElementwiseJob::max_inputs, "> phases;");
    fragment.argument_bytes = sizeof(own_arguments(std::declval<GpuBlock>()));
    inputs_ = setup.inputs();
    own_ = FragmentChain(setup.input().dtype);
    own_.append(fragment, setup.output().dtype);
  }

  bool absorb(Neighbour& neighbour) { return (neighbour.is_after() || reads_input_) && fusion_.absorb(neighbour); }

  void start(Start& start) {
    Rules::start(start);
    if (start.is_fragment()) return;
    const std::string definitions = fusion_.definitions() + own_.source("Own");
    depth_ = fusion_.load.stored().bytes() < 8 ? 8 : 4;
    const std::string type = text("Elementwise<Load, Own, Store, ", elements_, ", ", depth_, ", ", reads_input_, ">");
    kernel_ = RuntimeKernel({"lib/gpu/elementwise.rtc.cuh", definitions, type}, start);
  }

  auto fragment_arguments(GpuBlock block) { return Rules::arguments(block, block.input()); }

  void process(GpuBlock block) {
    ElementwiseJob job{block.input().data,
                       block.output().data,
                       block.steps() * elements_,
                       fusion_.load.arguments(block),
                       {},
                       fusion_.store.arguments(block)};
    new (job.own.bytes.data()) auto(own_arguments(block));
    const std::int64_t per_block = std::int64_t{ElementwiseJob::threads} * depth_;
    kernel_.launch(divide_up(job.count, per_block), job, block.stream());
  }

 private:
  auto own_arguments(const GpuBlock& block) {
    using Members = decltype(fragment_arguments(block));
    struct {
      Members members;
      std::array<const void*, ElementwiseJob::max_inputs> inputs;
      std::array<std::int64_t, ElementwiseJob::max_inputs> phases;
    } arguments{Rules::arguments(block, block.output()), {}, {}};
    static_assert(sizeof arguments <= sizeof(FragmentArguments));
    for (int i = 0; i < inputs_; ++i) {
      arguments.inputs.at(i) = block.input(i).data;
      arguments.phases.at(i) = block.input(i).phase;
    }
    return arguments;
  }

  KernelFusion fusion_;
  FragmentChain own_;
  RuntimeKernel kernel_;
  std::int64_t elements_ = 1;
  bool reads_input_ = true;  ///< False if the first input is broadcast or slow.
  int inputs_ = 1;
  int depth_ = 1;
};

}  // namespace millrace
