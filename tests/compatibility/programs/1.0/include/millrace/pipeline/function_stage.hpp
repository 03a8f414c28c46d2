// The stage that Pipeline::define makes of a function. Nothing here is for users to call.
#pragma once

#include <millrace/stage/adapter.hpp>
#include <span>
#include <type_traits>

namespace millrace::detail {

/// `Out` is void for a sink.
template <class In, class Out, class Function>
struct FunctionStage {
  template <class... More>
  static constexpr bool takes() {
    if constexpr (std::is_void_v<Out>) {
      return std::is_invocable_v<Function&, std::span<const In>, More...>;
    } else {
      return std::is_invocable_v<Function&, std::span<const In>, std::span<Out>, More...>;
    }
  }

  Function function;

  void describe(Description& stage) { stage.outputs(std::is_void_v<Out> ? 0 : 1); }

  void configure(Setup& setup) const {
    Stream stream = setup.input().expect<In>();
    if constexpr (!std::is_void_v<Out>) {
      stream.dtype = dtype_of<Out>();
      setup.output(stream);
    }
  }

  void process(CpuBlock block)
    requires(takes<>())
  {
    call(block);
  }
  void process(GpuBlock block)
    requires(takes<CUstream_st*>())
  {
    call(block, block.stream());
  }

  template <class... More>
  void call(const Block& block, More... more) {
    if constexpr (std::is_void_v<Out>) {
      function(block.in<In>(), more...);
    } else {
      function(block.in<In>(), block.out<Out>(), more...);
    }
  }
};

}  // namespace millrace::detail
