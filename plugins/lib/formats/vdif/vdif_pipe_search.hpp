// Finds the packets of each slot in turn, in VDIF that comes down a pipe.
#pragma once

#include <deque>
#include <map>
#include <utility>
#include <vector>

#include "lib/formats/vdif/vdif_survey.hpp"

namespace millrace {

/// Looks up to a window away on both sides of where a slot should be. A sound packet that comes too early or too late
/// for that is an error if its slot is filled in.
class VdifPipeSearch {
 public:
  VdifPipeSearch(const VdifPackets& packets, const VdifSurvey& survey);

  /// Sets the location's offsets and `needed_from`. Returns how many slots it has: several in a gap, and 0 at the end.
  std::int64_t find(std::int64_t slot, ByteInput& input, FrameLocation& location);

 private:
  /// Slots from `first` up to `end`.
  struct Hole {
    std::int64_t first = 0;
    std::int64_t end = 0;
  };

  void skip_earlier(ByteInput& input, std::int64_t slot);
  std::int64_t gather(ByteInput& input, std::int64_t slot, std::vector<std::int64_t>& offsets) const;
  void note_hole(std::int64_t plane, Hole hole);
  bool was_filled(const VdifPacket& packet) const;

  const VdifPackets& packets_;
  const VdifSurvey& survey_;
  std::int64_t near_ = 0;                ///< The first packet that has not been passed.
  std::vector<std::deque<Hole>> holes_;  ///< What has been filled in, for each plane and in order.
  /// Packets that were passed long before their time, with their indices, by slot and plane.
  std::map<std::pair<std::int64_t, std::int64_t>, std::pair<VdifPacket, std::int64_t>> early_;
};

}  // namespace millrace
