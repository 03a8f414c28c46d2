// Runs a formula on the CPU. It applies one instruction at a time to a batch of elements, so that each instruction is a
// vector loop over values that stay in the cache.
#pragma once

#include <span>

#include "lib/dsp/element.hpp"
#include "lib/dsp/quantise.hpp"
#include "lib/dsp/vector_math.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/jit/frame_clock.hpp"
#include "lib/jit/operand.hpp"
#include "lib/jit/program.hpp"

namespace millrace {

constexpr std::int64_t formula_batch = 256;

template <class R>
void compute_batch(Opcode operation, const R* __restrict as, const R* __restrict bs, const R* __restrict cs,
                   R* __restrict out) {
  using std::atan2, std::ceil, std::copysign, std::cos, std::exp, std::fabs, std::floor, std::fmod, std::hypot,
      std::log, std::log10, std::log2, std::pow, std::rint, std::sin, std::sinh, std::cosh, std::sqrt, std::tan,
      std::tanh;
#define MILLRACE_MAP_LOOP(name, value)                          \
  case Opcode::name:                                            \
    for (std::int64_t i = 0; i < formula_batch; ++i) {          \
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

template <class Stored, class R>
void load_slow_batch(const Operand& operand, const Stored* __restrict data, std::int64_t elements, std::int64_t first,
                     std::int64_t count, R* __restrict out) {
  // A single value holds for a whole stretch, which is then taken as one long frame.
  const std::int64_t length = operand.per_frame == 1 ? elements * operand.repeat : elements;
  const std::int64_t repeat = operand.per_frame == 1 ? 1 : operand.repeat;
  const std::int64_t components = operand.components;
  const Stored* frame = data + first / length / repeat * operand.per_frame * components;
  std::int64_t left = repeat - first / length % repeat;
  for (std::int64_t done = 0, element = first % length; done < count; element = 0) {
    const std::int64_t run = std::min(count - done, length - element);
    if (operand.per_frame == 1) {
      std::fill_n(out + done, run, *frame);
    } else if (operand.table != nullptr) {
      for (std::int64_t i = 0; i < run; ++i) out[done + i] = frame[operand.table[element + i] * components];
    } else if (components == 1) {
      std::copy_n(frame + element, run, out + done);
    } else {
      for (std::int64_t i = 0; i < run; ++i) out[done + i] = frame[2 * (element + i)];
    }
    done += run;
    if (--left > 0) continue;
    left = repeat;
    frame += operand.per_frame * components;
  }
}

template <class Stored, class R>
void load_batch(Operand operand, const Stored* __restrict data, std::int64_t elements, std::int64_t first,
                std::int64_t count, R* __restrict out) {
  if (operand.repeat > 1) {
    load_slow_batch(operand, data, elements, first, count, out);
  } else if (operand.is_scalar_constant()) {
    std::fill_n(out, count, *data);
  } else if (operand.table != nullptr) {
    const Stored* frame = data + first / elements * operand.per_frame * operand.components;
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

template <class R>
void load_seconds(const FrameClock& clock, std::int64_t elements, std::int64_t first, std::int64_t count,
                  R* __restrict out) {
  if (elements == 1) {
    const auto number = static_cast<double>(clock.position + first);
    for (int i = 0; i < static_cast<int>(count); ++i) out[i] = static_cast<R>(clock.seconds_at(number + i));
    return;
  }
  for (std::int64_t frame = first / elements, done = 0; done < count; ++frame) {
    const std::int64_t end = std::min(count, (frame + 1) * elements - first);
    std::fill(out + done, out + end, static_cast<R>(clock.seconds_of(frame)));
    done = end;
  }
}

/// Returns how many values were saturated.
template <class R, class To>
std::int64_t store_batch(const R* __restrict re, const R* __restrict im, std::int64_t count, To* __restrict out) {
  std::int64_t clipped = 0;
  if (im == nullptr) {
    for (std::int64_t i = 0; i < count; ++i) out[i] = quantise<To>(re[i], clipped);
  } else {
    for (std::int64_t i = 0; i < count; ++i) {
      out[2 * i] = quantise<To>(re[i], clipped);
      out[2 * i + 1] = quantise<To>(im[i], clipped);
    }
  }
  return clipped;
}

/// Computes `total` elements of dtype `to`, in frames of `elements`, and returns how many values were saturated.
/// `data_of(i)` is the address of operand i. `results` is scratch for formula_batch values of each instruction.
/// `phases[i]` is needed only if operand i is slow: see mr_port.
template <class R, class DataOf>
std::int64_t interpret(const Program& program, std::span<const Operand> operands, DataOf data_of, std::int64_t elements,
                       std::int64_t total, R* results, Dtype to, void* output, const FrameClock& clock = {},
                       std::span<const std::int64_t> phases = {}) {
  const auto result = [&](int instruction) { return results + instruction * formula_batch; };
  const auto load = [&](const Instruction& step, std::int64_t first, std::int64_t count, R* out) {
    const Operand& operand = operands[step.a];
    if (operand.source == Operand::Source::seconds) return load_seconds(clock, elements, first, count, out);
    if (operand.source == Operand::Source::retune) return void(std::fill_n(out, count, static_cast<R>(clock.retune)));
    const void* const data = data_of(step.a);
    if (operand.repeat > 1) first += phases[step.a] * elements;
    if (sizeof(R) > sizeof(float) && operand.is_single)
      return load_batch(operand, static_cast<const float*>(data) + step.b, elements, first, count, out);
    load_batch(operand, static_cast<const R*>(data) + step.b, elements, first, count, out);
  };
  std::int64_t clipped = 0;
  for (std::int64_t first = 0; first < total; first += formula_batch) {
    const std::int64_t count = std::min(formula_batch, total - first);
    vectorised([&] {
      R* out = results;
      for (const Instruction& step : program.instructions) {
        if (step.operation == Opcode::load_operand) {
          load(step, first, count, out);
        } else if (step.operation != Opcode::literal) {
          compute_batch(step.operation, result(step.a), result(step.b), result(step.c), out);
        } else if (first == 0) {
          std::fill_n(out, formula_batch, static_cast<R>(step.literal));
        }
        out += formula_batch;
      }
    });
    const Term term = program.result;
    with_component_type(to, [&]<class To>(To) {
      To* out = static_cast<To*>(output) + first * to.components();
      vectorised(
          [&] { clipped += store_batch(result(term.re), term.is_complex() ? result(term.im) : nullptr, count, out); });
    });
  }
  return clipped;
}

}  // namespace millrace
