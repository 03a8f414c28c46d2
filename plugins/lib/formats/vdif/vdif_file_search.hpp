// Finds the packets of a slot in a VDIF file, from any place in it.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "lib/formats/vdif/vdif_survey.hpp"

namespace millrace {

/// A slot whose packets are just where an orderly file has them is taken from there. Any other is looked up in a table
/// of its group of slots, so what is found does not depend on where a block happens to begin.
///
/// Each group also answers for a stretch of the file, and these cover all of it. A sound packet there that its own
/// group would miss is an error, so nothing that the file has is filled in.
///
/// Several threads may call `find` at once, each with its own input and location.
class VdifFileSearch {
 public:
  VdifFileSearch(const VdifPackets& packets, const VdifSurvey& survey);

  /// Sets the location's offsets. It has one slot.
  void find(std::int64_t slot, ByteInput& input, FrameLocation& location);

 private:
  /// Packets from index `begin` up to `end`.
  struct Stretch {
    std::int64_t begin = 0;
    std::int64_t end = 0;
  };
  /// The index of the packet of each slot and plane of a group, or `absent`.
  using Table = std::vector<std::int64_t>;
  struct Group {
    std::mutex mutex;  ///< Guards `table`, which is empty until the first thread that needs it has made it.
    Table table;
  };
  /// Is given each sound packet of another group that lies in a stretch, and its index.
  using OnOutsider = std::function<void(const VdifPacket&, std::int64_t)>;

  bool find_in_order(std::int64_t slot, ByteInput& input, std::vector<std::int64_t>& offsets) const;
  std::shared_ptr<Group> share_group(std::int64_t group);
  std::int64_t boundary(ByteInput& input, std::int64_t group) const;
  Table tabulate(ByteInput& input, std::int64_t group, Stretch stretch, const OnOutsider& on_outsider) const;
  Table tabulate_and_check(ByteInput& input, std::int64_t group) const;
  std::size_t entry_of(const VdifPacket& packet) const;

  const VdifPackets& packets_;
  const VdifSurvey& survey_;
  std::int64_t group_slots_;
  std::mutex mutex_;                                     ///< Guards `groups_`.
  std::map<std::int64_t, std::weak_ptr<Group>> groups_;  ///< A group lasts while a location is in it.
};

}  // namespace millrace
