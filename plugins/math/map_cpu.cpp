// Runs a formula an instruction at a time over short runs of elements, so that each is a vector loop in the cache.
#include <millrace/stage.hpp>

#include "lib/dsp/vector_math.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/gaps/erase.hpp"
#include "math/map.hpp"

namespace millrace {
namespace {

constexpr std::int64_t run_length = 256;

template <class R>
void compute(Operation operation, const R* __restrict as, const R* __restrict bs, const R* __restrict cs,
             R* __restrict out) {
  using std::atan2, std::ceil, std::copysign, std::cos, std::exp, std::fabs, std::floor, std::fmod, std::hypot,
      std::log, std::log10, std::log2, std::pow, std::rint, std::sin, std::sinh, std::cosh, std::sqrt, std::tan,
      std::tanh;
#define MILLRACE_MAP_LOOP(name, value)                          \
  case Operation::name:                                         \
    for (std::int64_t i = 0; i < run_length; ++i) {             \
      [[maybe_unused]] const R a = as[i], b = bs[i], c = cs[i]; \
      out[i] = (value);                                         \
    }                                                           \
    break;
  switch (operation) {
    MILLRACE_MAP_OPERATIONS(MILLRACE_MAP_LOOP)  // NOLINT(misc-redundant-expression)
    default: break;
  }
#undef MILLRACE_MAP_LOOP
}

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
    if (has_gaps(block.output())) erase_lost(block, out_.shape());
  }

 private:
  std::int64_t scratch_bytes() const { return std::ssize(program_.instructions) * run_length * (single_ ? 4 : 8); }

  template <class R>
  void evaluate(const CpuBlock& block) const {
    R* const results = block.scratch<R>();
    const auto result = [&](int instruction) { return results + instruction * run_length; };
    const std::int64_t elements = out_.elements();
    const std::int64_t total = block.steps() * elements;
    for (std::int64_t first = 0; first < total; first += run_length) {
      const std::int64_t count = std::min(run_length, total - first);
      vectorised([&] {
        R* out = results;
        for (const Instruction& step : program_.instructions) {
          if (step.operation == Operation::load) {
            load(operands_[step.a], static_cast<const R*>(data_of(step.a, block)) + step.b, elements, first, count,
                 out);
          } else if (step.operation != Operation::literal) {
            compute(step.operation, result(step.a), result(step.b), result(step.c), out);
          } else if (first == 0) {
            std::fill_n(out, run_length, static_cast<R>(step.literal));
          }
          out += run_length;
        }
      });
      const Term term = program_.result;
      with_component_type(out_.dtype, [&]<class To>(To) {
        To* out = block.out<To>().data() + first * out_.dtype.components();
        vectorised([&] { store(result(term.re), term.is_complex() ? result(term.im) : nullptr, count, out); });
      });
    }
  }

  template <class R>
  static void load(Operand operand, const R* __restrict data, std::int64_t elements, std::int64_t first,
                   std::int64_t count, R* __restrict out) {
    if (operand.is_scalar_constant()) {
      std::fill_n(out, count, *data);
    } else if (operand.table != nullptr) {
      const R* frame = data + first / elements * operand.per_frame * operand.components;
      for (std::int64_t i = 0, element = first % elements; i < count; ++i) {
        out[i] = frame[operand.table[element] * operand.components];
        if (++element < elements) continue;
        element = 0;
        frame += operand.per_frame * operand.components;
      }
    } else if (operand.components == 1) {
      std::copy_n(data + first, count, out);
    } else {
      for (std::int64_t i = 0; i < count; ++i) out[i] = data[2 * (first + i)];
    }
  }

  template <class R, class To>
  void store(const R* __restrict re, const R* __restrict im, std::int64_t count, To* __restrict out) const {
    std::int64_t clipped = 0;
    if (im == nullptr) {
      for (std::int64_t i = 0; i < count; ++i) out[i] = quantise<To>(re[i], clipped);
    } else {
      for (std::int64_t i = 0; i < count; ++i) {
        out[2 * i] = quantise<To>(re[i], clipped);
        out[2 * i + 1] = quantise<To>(im[i], clipped);
      }
    }
    if (clipped > 0) clipped_.add(clipped);
  }

  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("map", MapCpu)

}  // namespace millrace
