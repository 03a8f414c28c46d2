#include "lib/formats/frame_layout.hpp"

#include <algorithm>
#include <utility>

namespace millrace {
namespace {

std::int64_t capped(__int128_t count) { return static_cast<std::int64_t>(std::min<__int128_t>(count, unlimited)); }

}  // namespace

std::int64_t bytes_of(std::int64_t cells, std::int64_t cell_bits) {
  return capped((__int128_t{cells} * cell_bits + 7) / 8);
}

std::int64_t whole_cells(ByteInput& input, std::int64_t offset, std::int64_t cells, std::int64_t cell_bits) {
  const std::int64_t bytes = std::max<std::int64_t>(0, input.reach(offset + bytes_of(cells, cell_bits)) - offset);
  return std::min(cells, capped(__int128_t{bytes} * 8 / cell_bits));
}

ExtentReader listed_extents(std::vector<Extent> extents) {
  return [extents = std::move(extents), next = std::size_t{0}](ByteInput& /*input*/) mutable {
    return next < extents.size() ? std::optional(extents[next++]) : std::nullopt;
  };
}

std::int64_t fortran_index(std::int64_t index, const Shape& shape) {
  std::int64_t result = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    result = result * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return result;
}

ExtentLayout::ExtentLayout(Shape planes, std::int64_t cell_bits) : planes_(std::move(planes)), cell_bits_(cell_bits) {
  for (const std::int64_t length : planes_) plane_count_ *= length;
}

void ExtentLayout::append(const Extent& extent) {
  overhead_ = capped(__int128_t{overhead_} + extent.overhead);
  if (extent.frames == 0) return;
  if (extent.offset == absent) absent_ += extent.frames;
  const std::int64_t new_end = capped(__int128_t{end()} + extent.frames);
  extents_.push_back(extent);
  extents_.back().frames = new_end - end();
  ends_.push_back(new_end);
  if (next_extent_ && extents_.size() > 1) {
    extents_.erase(extents_.begin());
    ends_.erase(ends_.begin());
  }
  if (extents_.size() > max_extents) fail("its samples are in more than ", max_extents, " pieces");
}

void ExtentLayout::add_file(ByteInput& file, const ExtentReader& next_extent, std::int64_t base, std::int64_t skip) {
  while (std::optional<Extent> extent = next_extent(file)) {
    if (extent->offset != absent) {
      const std::int64_t last_plane = capped(extent->offset + __int128_t{plane_count_ - 1} * extent->plane_stride);
      const std::int64_t present = whole_cells(file, last_plane, extent->frames, cell_bits_);
      if (extent->claimed) missing_ = capped(__int128_t{missing_} + extent->frames - present);
      const std::int64_t skipped = std::min(skip, present);
      skip -= skipped;
      extent->offset += base + bytes_of(skipped, cell_bits_);
      extent->frames = present - skipped;
      extent->overhead += bytes_of(skipped, plane_count_ * cell_bits_);
    }
    append(*extent);
  }
}

bool ExtentLayout::find(std::int64_t frame, ByteInput& input, FrameLocation& location) {
  while (frame >= end()) {
    const std::optional<Extent> extent = next_extent_ ? next_extent_(input) : std::nullopt;
    if (!extent) return false;
    append(*extent);
  }
  const auto index = std::ranges::upper_bound(ends_, frame) - ends_.begin();
  const Extent& extent = extents_[index];
  location.first = ends_[index] - extent.frames;
  location.frames = extent.frames;
  location.needed_from = std::max(location.needed_from, extent.offset);
  location.offsets.resize(plane_count_);
  for (std::int64_t plane = 0; plane < plane_count_; ++plane) {
    location.offsets[plane] = extent.offset + fortran_index(plane, planes_) * extent.plane_stride;
  }
  return true;
}

ReadLosses ExtentLayout::losses(std::int64_t bytes, std::int64_t frames) const {
  const bool cut = next_extent_ && !extents_.empty() && extents_.back().claimed;
  const std::int64_t used = overhead_ + bytes_of(frames - absent_, plane_count_ * cell_bits_);
  return {std::max<std::int64_t>(0, bytes - used), cut ? end() - frames : missing_};
}

}  // namespace millrace
