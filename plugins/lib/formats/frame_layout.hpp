// Where a recording's frames lie in its input.
#pragma once

#include <functional>
#include <memory>
#include <millrace/stage/stream.hpp>
#include <optional>
#include <vector>

#include "lib/io/byte_input.hpp"

namespace millrace {

/// An offset that means: these frames were lost or are marked invalid, and read as zeros.
constexpr std::int64_t absent = -1;
/// A count of frames or bytes that means: as many as there are.
constexpr std::int64_t unlimited = std::int64_t{1} << 61;

/// A run of frames that lie one after another in each plane, and where in the input that is.
struct FrameLocation {
  std::int64_t first = 0;
  std::int64_t frames = 0;
  std::vector<std::int64_t> offsets;        ///< The byte offset of the first frame in each plane, or `absent`.
  std::int64_t needed_from = 0;             ///< Neither these frames nor later ones need the input before this.
  std::shared_ptr<const void> keeps_alive;  ///< What the layout has worked out for frames near these.

  bool holds(std::int64_t frame) const { return frame >= first && frame - first < frames; }
};

/// What a recording has too much or too little of, for file_source's counters.
struct ReadLosses {
  std::int64_t leftover_bytes = 0;
  std::int64_t frames_missing = 0;
};

/// Finds a recording's frames in its input. Only `find` is called while data flows, by the threads that its comment
/// names.
class FrameLayout {
 public:
  virtual ~FrameLayout() = default;

  /// The number of frames, or MR_UNKNOWN for a pipe.
  virtual std::int64_t frames() const = 0;
  /// Moves `location` to the one that holds `frame`; false if the recording ends before it. For files,
  /// several threads call this at once. For a pipe one does, with frames that never go back, and the
  /// input may end inside the location.
  virtual bool find(std::int64_t frame, ByteInput& input, FrameLocation& location) = 0;
  /// Works out the losses from the input's length and the number of whole frames that were in it.
  virtual ReadLosses losses(std::int64_t bytes, std::int64_t frames) const = 0;
  /// If not 0, each 32-bit word holds only this many cells, and then padding.
  virtual std::int64_t cells_per_word() const { return 0; }
  /// The bytes over which the planes of one frame lie, if that is more than a few packets.
  virtual std::int64_t spread() const { return 0; }
};

/// The bytes that this many cells take, up to `unlimited`.
std::int64_t bytes_of(std::int64_t cells, std::int64_t cell_bits);
/// How many of `cells`, from `offset`, the input has.
std::int64_t whole_cells(ByteInput& input, std::int64_t offset, std::int64_t cells, std::int64_t cell_bits);

/// A run of frames that one header points to, such as a WAV data chunk or a GUPPI block.
struct Extent {
  std::int64_t offset = 0;
  std::int64_t frames = unlimited;
  std::int64_t overhead = 0;      ///< Bytes that come with it and are known not to be samples.
  bool claimed = false;           ///< It is a loss if there are fewer frames.
  std::int64_t plane_stride = 0;  ///< Bytes from one plane to the next.
};

constexpr std::size_t max_extents = 4 << 20;

/// A function that returns the next extent, after reading any header in front of it, or nothing at the end.
using ExtentReader = std::function<std::optional<Extent>(ByteInput&)>;

/// The layout of all formats whose headers are few enough to list.
class ExtentLayout final : public FrameLayout {
 public:
  /// The planes are those of an array of this shape in Fortran order; one axis is the same in either order.
  ExtentLayout(Shape planes, std::int64_t cell_bits);

  /// Adds the whole frames of one more file, which lies `base` bytes into the layout's input, after the first `skip`.
  void add_file(ByteInput& file, const ExtentReader& next_extent, std::int64_t base, std::int64_t skip);
  void follow_pipe(ExtentReader next_extent) { next_extent_ = std::move(next_extent); }

  std::int64_t frames() const override { return next_extent_ ? std::int64_t{MR_UNKNOWN} : end(); }
  bool find(std::int64_t frame, ByteInput& input, FrameLocation& location) override;
  ReadLosses losses(std::int64_t bytes, std::int64_t frames) const override;
  /// Those that the files' headers claim, and that are not there.
  std::int64_t frames_missing() const { return missing_; }
  std::int64_t spread() const override {
    return extents_.empty() ? 0 : bytes_of(extents_.front().plane_stride, 8 * (plane_count_ - 1));
  }

 private:
  std::int64_t end() const { return ends_.empty() ? 0 : ends_.back(); }
  void append(const Extent& extent);

  Shape planes_;
  std::int64_t plane_count_ = 1;
  std::int64_t cell_bits_;
  ExtentReader next_extent_;
  std::vector<Extent> extents_;  ///< For a pipe, only the latest.
  std::vector<std::int64_t> ends_;
  std::int64_t overhead_ = 0;
  std::int64_t absent_ = 0;
  std::int64_t missing_ = 0;
};

/// An ExtentReader for extents that are known already.
ExtentReader listed_extents(std::vector<Extent> extents);

/// Where the element with this C-order index lies in Fortran order.
std::int64_t fortran_index(std::int64_t index, const Shape& shape);

}  // namespace millrace
