#include "lib/dsp/dedisperse/dedisperse_cpu.hpp"

#include <millrace/stage.hpp>

#include "astronomy/dedisperse.hpp"

namespace millrace {
namespace {

class DedisperseCpu : public Dedisperse {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    with_input_type([&]<class T>(T) {
      setup.scratch(CpuDedispersion<T>::scratch_bytes(table_), CpuDedispersion<T>::scratch_bytes_per_step(table_));
    });
    setup.allocates(table_.channels() * table_.trials() * std::int64_t{sizeof(std::int32_t)});
    // Each block turns its history again. Turning a value takes about as long as adding it to this many trials.
    constexpr std::int64_t cost_of_turn = 32;
    const std::int64_t wanted = std::min(longest_, 8 * cost_of_turn * longest_ / table_.trials());
    setup.stateless().batch(pad_to(wanted + 1, 512));
  }

  void start(Start& start) {
    Dedisperse::start(start);
    with_input_type([&]<class T>(T) { delays_ = CpuDedispersion<T>::grouped_delays(table_); });
  }

  void process(CpuBlock block) const {
    if (block.steps() == 0) return;
    const std::optional<InputShares> shares = mark_output(block);
    with_input_type([&]<class T>(T) {
      CpuDedispersion<T>(table_, block.in<T>().data(), shares ? &*shares : nullptr, block.steps(),
                         block.scratch<void>())
          .run(delays_.data(), block.out<float>().data());
    });
  }

 private:
  template <class Body>
  void with_input_type(Body body) const {
    if (!in_.dtype.is_float()) return body(std::uint8_t{});
    in_.dtype.bits() == 32 ? body(float{}) : body(double{});
  }

  std::vector<std::int32_t> delays_;
};

}  // namespace

MILLRACE_STAGE("dedisperse", DedisperseCpu)

}  // namespace millrace
