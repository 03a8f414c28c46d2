// A value for each element of a block's frames, where long stretches of frames, and most axes, make no difference.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <millrace/stage/shares.hpp>
#include <span>
#include <vector>

#include "lib/dsp/element.hpp"

namespace millrace {

/// Frames up to `end`, counted from the block's first. Their values start at `offset`, and are laid out as Shares.
struct Stretch {
  std::int64_t end;
  std::int64_t offset;
  std::uint32_t axes;
};

/// Looks values up, on the CPU or in a kernel.
template <class T>
struct StretchLookup {
  const Stretch* stretches;
  std::int64_t count;
  const T* values;
  int rank;
  std::array<std::int64_t, MR_MAX_RANK> shape;

  MILLRACE_ANYWHERE T at(std::int64_t frame, std::int64_t element) const {
    std::int64_t low = 0;
    for (std::int64_t high = count - 1; low < high;) {
      const std::int64_t middle = (low + high) / 2;
      frame < stretches[middle].end ? high = middle : low = middle + 1;
    }
    const std::uint32_t axes = stretches[low].axes;
    std::int64_t index = stretches[low].offset;
    std::int64_t stride = 1;
    for (int axis = rank - 1; axes != 0 && axis >= 0; element /= shape[axis--]) {
      if ((axes >> axis & 1U) == 0) continue;
      index += element % shape[axis] * stride;
      stride *= shape[axis];
    }
    return values[index];
  }
};

template <class T>
struct Stretches {
  Shape shape;
  std::vector<Stretch> stretches{};
  std::vector<T> values{};

  std::int64_t end() const { return stretches.empty() ? 0 : stretches.back().end; }

  void append(std::int64_t until, std::uint32_t axes, const std::vector<T>& more) {
    if (until <= end()) return;
    stretches.push_back({until, std::ssize(values), axes});
    values.insert(values.end(), more.begin(), more.end());
  }

  const Stretch* holding(std::int64_t frame) const {
    return std::to_address(std::ranges::upper_bound(stretches, frame, {}, &Stretch::end));
  }

  StretchLookup<T> lookup() const {
    StretchLookup<T> made{stretches.data(), std::ssize(stretches), values.data(), static_cast<int>(shape.size()), {}};
    std::ranges::copy(shape, made.shape.begin());
    return made;
  }
};

/// Calls `body(first, end, value)` for each run of a frame's elements that have one of the values, laid out as Shares.
template <class T, class Body>
void for_each_alike(const Shape& shape, std::uint32_t axes, const T* values, Body body) {
  const std::uint32_t leading = (1U << std::bit_width(axes)) - 1;
  const std::int64_t length = Shares::count(shape, ~leading);
  for (std::int64_t run = 0, runs = Shares::count(shape, leading); run < runs; ++run)
    body(run * length, (run + 1) * length, values[Shares::narrowed(shape, leading, run, axes)]);
}

inline bool is_lost_stretch(const mr_mark* mark) { return mark->kind == MR_MARK_GAP && mark->frames > 0; }

inline std::span<const mr_mark* const> marks_of(const mr_port& port) {
  return {port.marks, static_cast<std::size_t>(port.mark_count)};
}

inline bool has_gaps(const mr_port& port) { return std::ranges::any_of(marks_of(port), is_lost_stretch); }

/// The usable shares of all of an input's frames.
inline Stretches<float> shares_of(const mr_port& port, const Shape& shape) {
  Stretches<float> table{shape};
  for (const mr_mark* mark : marks_of(port)) {
    if (!is_lost_stretch(mark)) continue;
    const Shares shares = Shares::of(*mark, shape).usable();
    table.append(mark->position - port.position, 0, {1});
    table.append(mark->position + mark->frames - port.position, shares.axes, shares.values);
  }
  table.append(std::max<std::int64_t>(port.frames, 1), 0, {1});
  return table;
}

}  // namespace millrace
