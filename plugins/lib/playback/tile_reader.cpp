#include "lib/playback/tile_reader.hpp"

#include "lib/formats/bits.hpp"

namespace millrace {

TileReader::TileReader(const Recording& recording, ByteInput& input)
    : format_(*recording.format),
      layout_(*recording.layout),
      input_(input),
      planes_(recording.encoding.planes),
      cell_bits_(recording.encoding.cell_bits(recording.stream)),
      masked_(recording.encoding.masked),
      high_bits_first_(recording.encoding.stored.is_big_endian()) {}

const FrameLocation* TileReader::locate(std::int64_t frame) {
  return location_.holds(frame) || layout_.find(frame, input_, location_) ? &location_ : nullptr;
}

std::int64_t TileReader::needed_from(std::int64_t frame) const {
  if (planes_ > 1 || masked_ || location_.offsets.empty() || location_.offsets[0] == absent)
    return location_.needed_from;
  return location_.offsets[0] + bytes_of(std::min(frame - location_.first, location_.frames), cell_bits_) - 1;
}

std::int64_t TileReader::add(std::int64_t first, std::int64_t count) {
  std::int64_t done = 0;
  while (done < count && locate(first + done) != nullptr) {
    const std::int64_t skipped = first + done - location_.first;
    std::int64_t end = std::min(location_.frames, skipped + count - done);
    const bool may_be_cut = input_.is_pipe() && location_.offsets.back() != absent;
    if (may_be_cut) end = whole_cells(input_, location_.offsets.back(), end, cell_bits_);
    if (end <= skipped) break;
    runs_.push_back({offsets_.size(), skipped, end - skipped});
    offsets_.insert(offsets_.end(), location_.offsets.begin(), location_.offsets.end());
    done += end - skipped;
  }
  frames_ += done;
  return done;
}

void TileReader::finish_read() {
  if (pending_bytes_ == 0) return;
  if (format_.check_samples == nullptr || input_.is_pipe()) {
    input_.pass_on(pending_to_, pending_bytes_, pending_offset_);
  } else {
    input_.read(pending_to_, pending_bytes_, pending_offset_);
    format_.check_samples({reinterpret_cast<const char*>(pending_to_), static_cast<std::size_t>(pending_bytes_)},
                          input_, pending_offset_ + pending_bytes_);
  }
  pending_bytes_ = 0;
}

void TileReader::read(std::uint8_t* to, std::int64_t bytes, std::int64_t offset) {
  if (pending_bytes_ == 0 || to != pending_to_ + pending_bytes_ || offset != pending_offset_ + pending_bytes_) {
    finish_read();
    pending_to_ = to;
    pending_offset_ = offset;
  }
  pending_bytes_ += bytes;
}

const std::uint8_t* TileReader::fetch(std::int64_t bytes, std::int64_t offset) {
  unaligned_.resize(bytes);
  input_.read(unaligned_.data(), bytes, offset);
  return unaligned_.data();
}

void TileReader::copy_padded(std::uint8_t* tile, std::int64_t to_bit, std::int64_t offset, const Run& run) {
  const std::int64_t per_word = layout_.cells_per_word();
  const std::int64_t first = run.skipped % per_word;
  const std::int64_t end = first + run.frames;
  const std::uint8_t* words = fetch((end + per_word - 1) / per_word * 4, offset + run.skipped / per_word * 4);
  for (std::int64_t cell = first; cell < end;) {
    const std::int64_t cells = std::min(end - cell, per_word - cell % per_word);
    copy_bits(tile, to_bit + (cell - first) * cell_bits_, words + cell / per_word * 4, cell % per_word * cell_bits_,
              cells * cell_bits_, false);
    cell += cells;
  }
}

void TileReader::copy(std::uint8_t* tile, std::int64_t to_bit, std::int64_t offset, const Run& run) {
  const std::int64_t bits = run.frames * cell_bits_;
  if (offset == absent) return set_bits(tile, to_bit, bits, false, high_bits_first_);
  if (layout_.cells_per_word() != 0) return copy_padded(tile, to_bit, offset, run);
  const __int128_t skipped_bits = __int128_t{run.skipped} * cell_bits_;
  const auto from_bit = static_cast<std::int64_t>(skipped_bits % 8);
  offset += static_cast<std::int64_t>(skipped_bits / 8);
  if ((to_bit | from_bit | bits) % 8 == 0) return read(tile + to_bit / 8, bits / 8, offset);
  // Only a start or an end inside a byte comes to this.
  copy_bits(tile, to_bit, fetch((from_bit + bits + 7) / 8, offset), from_bit, bits, high_bits_first_);
}

void TileReader::note_gap(std::int64_t first, const Run& run) {
  RecordedGap gap{first, run.frames};
  // Only the threads of VDIF are lost apart, and they are its first axis.
  for (std::int64_t plane = 0; plane < planes_; ++plane) {
    if (offsets_[run.offsets + plane] == absent) gap.channels.push_back(plane);
  }
  if (std::ssize(gap.channels) == planes_) gap.channels.clear();
  if (!gaps_.empty() && gaps_.back().frame + gaps_.back().frames == first && gaps_.back().channels == gap.channels) {
    gaps_.back().frames += gap.frames;
  } else {
    gaps_.push_back(std::move(gap));
  }
}

const std::vector<RecordedGap>& TileReader::fill(void* tile) {
  auto* const bytes = static_cast<std::uint8_t*>(tile);
  gaps_.clear();
  std::int64_t first = 0;
  for (const Run& run : runs_) {
    bool whole = true;
    for (std::int64_t plane = 0; plane < planes_; ++plane) {
      const std::int64_t offset = offsets_[run.offsets + plane];
      const std::int64_t cell = plane * frames_ + first;
      copy(bytes, cell * cell_bits_, offset, run);
      if (masked_) set_bits(bytes, planes_ * frames_ * cell_bits_ + cell, run.frames, offset != absent, false);
      whole &= offset != absent;
    }
    if (!whole) note_gap(first, run);
    first += run.frames;
  }
  finish_read();
  runs_.clear();
  offsets_.clear();
  frames_ = 0;
  return gaps_;
}

}  // namespace millrace
