// Dedispersion on the CPU. A group of channels at a time is turned, so that time runs along its rows, and is then added
// to the sums of every trial.
#pragma once

#include "lib/dsp/corner_turn.hpp"
#include "lib/dsp/dedisperse/cpu_tiles.hpp"
#include "lib/dsp/dedisperse/delay_table.hpp"
#include "lib/dsp/rounding.hpp"
#include "lib/dsp/transpose.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/gaps/span_table.hpp"

namespace millrace {

/// One block's work. `T` is std::uint8_t, float or double.
template <class T>
class CpuDedispersion {
  using Tile = CpuTile<T>;
  using Sum = typename Tile::Sum;

 public:
  /// For each group of channels, each trial and each channel of the group.
  static std::vector<std::int32_t> grouped_delays(const DelayTable& table) {
    std::vector<std::int32_t> delays;
    delays.reserve(table.channels() * table.trials());
    for (std::int64_t first = 0; first < table.channels(); first += Tile::channels) {
      const std::int64_t end = std::min(first + Tile::channels, table.channels());
      for (std::int64_t trial = 0; trial < table.trials(); ++trial) {
        for (std::int64_t channel = first; channel < end; ++channel) delays.push_back(table.at(trial, channel));
      }
    }
    return delays;
  }

  static std::int64_t scratch_bytes_per_step(const DelayTable& table) {
    return table.trials() * std::int64_t{sizeof(Sum)} + group_of(table) * std::int64_t{sizeof(T)};
  }
  static std::int64_t scratch_bytes(const DelayTable& table) {
    constexpr std::int64_t row_padding = 128;
    return Tile::frames * scratch_bytes_per_step(table) +
           group_of(table) * (table.longest() * std::int64_t{sizeof(T)} + row_padding);
  }

  /// `in` has `steps` frames and the longest delay. Values whose share is 0 are left out; `shares` may be null.
  CpuDedispersion(const DelayTable& table, const T* in, const SpanTable<float>* shares, std::int64_t steps,
                  void* scratch)
      : table_(table),
        in_(in),
        shares_(shares),
        steps_(steps),
        padded_steps_(pad_to(steps, Tile::frames)),
        pitch_(padded_length(padded_steps_ + table.longest(), sizeof(T))),
        sums_(static_cast<Sum*>(scratch)),
        turned_(reinterpret_cast<T*>(sums_ + table.trials() * padded_steps_)) {}

  /// `delays` are those of grouped_delays.
  void run(const std::int32_t* delays, float* out) const {
    const std::int64_t trials = table_.trials();
    const std::int64_t inner = table_.inner;
    for (std::int64_t row = 0; row < table_.rows(); ++row) {
      std::fill_n(sums_, trials * padded_steps_, 0);
      for (std::int64_t first = 0; first < table_.channels(); first += Tile::channels) {
        const std::int64_t count = std::min(Tile::channels, table_.channels() - first);
        const std::int32_t* const own = delays + first * trials;
        const std::int32_t* const of_last_trial = own + (trials - 1) * count;
        turn((row / inner * table_.channels() + first) * inner + row % inner, count,
             *std::min_element(own, own + count), *std::max_element(of_last_trial, of_last_trial + count) + steps_);
        vectorised([&] {
          for_each_tile([&](std::int64_t trial, std::int64_t frame, Sum* sums) {
            Tile::add(turned_ + frame, pitch_, own + trial * count, count, sums);
          });
        });
      }
      write(out + row / inner * trials * inner + row % inner);
    }
  }

 private:
  /// So many neighbouring trials go through the frames together.
  static constexpr std::int64_t trials_at_once = 32;

  static std::int64_t group_of(const DelayTable& table) { return std::min(Tile::channels, table.channels()); }

  /// Calls `body(trial, first frame, sums)` in the order in which the sums lie in memory.
  template <class Body>
  void for_each_tile(Body body) const {
    Sum* sums = sums_;
    for (std::int64_t first = 0; first < table_.trials(); first += trials_at_once) {
      const std::int64_t end = std::min(first + trials_at_once, table_.trials());
      for (std::int64_t frame = 0; frame < steps_; frame += Tile::frames) {
        for (std::int64_t trial = first; trial < end; ++trial, sums += Tile::frames) body(trial, frame, sums);
      }
    }
  }

  /// Frames [first, end) of `count` channels, of which the first is this element of a frame.
  void turn(std::int64_t element, std::int64_t count, std::int64_t first, std::int64_t end) const {
    const std::int64_t inner = table_.inner;
    const std::int64_t elements = table_.rows() * table_.channels();
    if (inner == 1)
      transpose_matrix(sizeof(T), end - first, count, in_ + first * elements + element, elements, turned_ + first,
                       pitch_);
    for (std::int64_t frame = first; inner > 1 && frame < end; ++frame) {
      for (std::int64_t k = 0; k < count; ++k)
        turned_[k * pitch_ + frame] = in_[frame * elements + element + k * inner];
    }
    if (shares_ == nullptr) return;
    const SpanTableView<float> lookup = shares_->lookup();
    for (std::int64_t until = 0; first < end; first = until) {
      until = std::min(end, shares_->span_at(first)->end);
      for (std::int64_t k = 0; k < count; ++k) {
        if (lookup.at(first, element + k * inner) == 0) std::fill_n(turned_ + k * pitch_ + first, until - first, 0);
      }
    }
  }

  /// It goes along the output's frames, since a trial's results lie a whole frame apart.
  void write(float* out) const {
    const std::int64_t elements = table_.rows() * table_.trials();
    for_each_tile([&](std::int64_t first_trial, std::int64_t first_frame, const Sum* sums) {
      if (first_trial % trials_at_once != 0) return;
      const std::int64_t trials = std::min(trials_at_once, table_.trials() - first_trial);
      for (std::int64_t k = 0; k < std::min(Tile::frames, steps_ - first_frame); ++k) {
        float* const frame = out + (first_frame + k) * elements;
        const Sum* const own = sums + Tile::place_of(k);
        for (std::int64_t i = 0; i < trials; ++i)
          frame[table_.indices[first_trial + i] * table_.inner] = static_cast<float>(own[i * Tile::frames]);
      }
    });
  }

  const DelayTable& table_;
  const T* in_;
  const SpanTable<float>* shares_;
  std::int64_t steps_, padded_steps_, pitch_;
  Sum* sums_;
  T* turned_;
};

}  // namespace millrace
