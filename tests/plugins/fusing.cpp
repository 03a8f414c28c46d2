// Someone else's stages, on both sides of a fusion.
#include <millrace/stage.hpp>

namespace {

/// Declares whatever it is told to, so that the result shows whether it ran.
struct Claims {
  std::string operation;
  std::string params;

  void describe(millrace::Description& stage) {
    stage.stateless().param("operation", operation, "");
    stage.param("params", params, "");
  }
  void configure(millrace::Setup& setup) const { setup.declare(operation, params); }
  void process(millrace::CpuBlock block) const { std::ranges::fill(block.out<float>(), 0); }
  void process(millrace::GpuBlock /*block*/) const { millrace::fail("it was not fused"); }
};

/// Adds 1, and takes over a power on either side.
struct Eager {
  int squares_before = 0;
  int squares_after = 0;

  void describe(millrace::Description& stage) { stage.stateless(); }
  bool absorb(const millrace::Neighbour& neighbour) {
    if (neighbour.is("map", {"expr", "constants"})) millrace::fail("no formulas");
    if (!neighbour.is("power") || neighbour.input().dtype != millrace::dtype_of<float>()) return false;
    ++(neighbour.is_after() ? squares_after : squares_before);
    return true;
  }
  void process(millrace::CpuBlock block) const {
    std::ranges::transform(block.in<float>(), block.out<float>().begin(), [&](float x) {
      for (int i = 0; i < squares_before; ++i) x *= x;
      x += 1;
      for (int i = 0; i < squares_after; ++i) x *= x;
      return x;
    });
  }
};

/// Has only a fragment, so the run fails unless a neighbour takes that.
struct Ramp {
  struct Arguments {
    std::int64_t position;
    float slope;
  };
  float slope = 1;
  std::string body = "return x + slope * (position + frame) + element;";

  void describe(millrace::Description& stage) {
    stage.stateless().elementwise().param("slope", slope, "").live();
    stage.param("body", body, "");
  }
  void configure(millrace::Setup& setup) const {
    setup.output(setup.input_as(millrace::dtype_of<float>()));
    setup.offer({body, "std::int64_t position; float slope;"});
  }
  Arguments fragment_arguments(millrace::GpuBlock block) const { return {block.input().position, slope}; }
  void process(millrace::GpuBlock /*block*/) const { millrace::fail("it was not fused"); }
};

}  // namespace

MILLRACE_STAGE("ramp", Ramp)
MILLRACE_STAGE("claims", Claims)
MILLRACE_STAGE("eager", Eager)
