// A stage whose library claims kernels for sm_35 alone, which no supported card runs.
#include <algorithm>
#include <millrace/stage.hpp>

#include "faults/fat_binary.hpp"

namespace {

MILLRACE_PRETEND_CODE_FOR(35);

struct OldKernels {
  void describe(millrace::Description& stage) const { stage.stateless(); }
  void process(millrace::CpuBlock block) const { std::ranges::copy(block.in<char>(), block.out<char>().begin()); }
  void process(millrace::GpuBlock /*block*/) const { millrace::fail("it should not have been run"); }
};

}  // namespace

MILLRACE_STAGE("old_kernels", OldKernels)
