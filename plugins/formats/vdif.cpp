#include "formats/vdif.hpp"

#include <cmath>
#include <map>

#include "formats/utc.hpp"
#include "formats/vdif_packet.hpp"

namespace millrace {
namespace {

/// Packets are looked for this far from their place, for each thread; and threads among this many at the start.
constexpr std::int64_t window_per_thread = 64;
constexpr std::int64_t survey_packets = 2048;
constexpr std::int64_t survey_bytes = 64 << 20;
/// One more than a packet's number can be.
constexpr std::int64_t max_per_second = 1 << 24;
/// A recording may lack this many seconds more than it holds. Beyond that its clock must have jumped.
constexpr std::int64_t max_gap_s = 10;

/// The packets of an input, by index. A slot is one packet's time, counted from the recording's start.
class VdifLayout final : public Layout {
 public:
  VdifLayout(Input& input, const Reading& reading) {
    model_ = first_packet(input);
    window_ = std::clamp<std::int64_t>(survey_bytes / model_.bytes(), 4, survey_packets);
    if (!input.is_pipe()) packets_ = input.size() / model_.bytes();
    const std::vector<VdifPacket> head = survey(input, 0, 1);
    if (head.empty()) fail("it has no whole frame");
    find_threads(head);
    origin_ = *std::ranges::min_element(head, earlier);
    const std::vector<VdifPacket> tail = input.is_pipe() ? head : survey(input, packets_ - 1, -1);
    const VdifPacket last = *std::ranges::max_element(tail, earlier);
    window_ = std::min(window_, window_per_thread * threads());
    find_pace(input, last, reading);
    if (input.is_pipe()) return;
    slots_ = slot_of(last) + 1;
    if (slots_ < 1 || slots_ - 2 * packets_ / threads() > max_gap()) {
      fail("its time stamps jump: it ends ", last.second() - origin_.second(), " s after it starts, but has only ",
           packets_, " frames");
    }
  }

  void describe(Header& header) const {
    header.encoding = model_.encoding(threads());
    Stream& stream = header.stream;
    stream.axes = squeezed({{threads(), {}}, {model_.channels(), {}}});
    stream.frame_rate = static_cast<double>(per_second_ * model_.frames());
    stream.start_ns =
        frames_later(from_date(1970, 1, 1, origin_.second()), origin_.number() * model_.frames(), stream.frame_rate);
  }

  std::int64_t frames() const override { return slots_ < 0 ? std::int64_t{MR_UNKNOWN} : slots_ * model_.frames(); }
  std::int64_t cells_per_word() const override { return model_.cells_per_word(); }

  Losses losses(std::int64_t bytes, std::int64_t frames) const override {
    const std::int64_t surplus = bytes / model_.bytes() - frames / model_.frames() * threads();
    return {bytes % model_.bytes() + std::max<std::int64_t>(0, surplus) * model_.bytes(), 0};
  }

  bool find(std::int64_t frame, Input& input, Location& location) override {
    const std::int64_t slot = frame / model_.frames();
    if (slots_ >= 0 && slot >= slots_) return false;
    const bool follows = location.hint >= 0 && frame == location.first + location.frames;
    const std::int64_t near = pass_earlier(
        input, follows || input.is_pipe() ? std::max<std::int64_t>(location.hint, 0) : bisect(input, slot), slot);
    location.first = slot * model_.frames();
    location.frames = model_.frames();
    location.offsets.assign(threads(), absent);
    location.hint = near;
    location.needed_from = std::max<std::int64_t>(0, near - window_) * model_.bytes();

    std::int64_t found = 0;
    std::int64_t next_slot = INT64_MAX;
    const auto look_at = [&](std::int64_t index) {
      const std::optional<VdifPacket> packet = index >= 0 ? at(input, index) : std::nullopt;
      if (!packet || !is_placed(*packet)) return;
      const std::int64_t ahead = slot_of(*packet) - slot;
      if (ahead >= 0 && (ahead < window_ || !packet->is_invalid())) next_slot = std::min(next_slot, slot + ahead);
      if (ahead != 0 || packet->is_invalid()) return;
      std::int64_t& offset = location.offsets[planes_.at(packet->thread())];
      if (offset != absent) return;
      offset = index * model_.bytes() + model_.header_bytes();
      ++found;
    };
    // In an orderly file the first few are all that it takes.
    for (std::int64_t step = 0; step < window_ && found < threads(); ++step) {
      look_at(near + step);
      if (step + 1 >= threads() && found < threads()) look_at(near + threads() - 2 - step);
    }
    if (next_slot == INT64_MAX) return !input.is_pipe();
    if (input.is_pipe() && next_slot - slot > max_gap()) fail("its time stamps jump after ", frame, " samples");
    location.frames *= std::clamp<std::int64_t>(next_slot - slot, 1, max_gap());
    return true;
  }

 private:
  static bool earlier(const VdifPacket& a, const VdifPacket& b) {
    return std::pair(a.second(), a.number()) < std::pair(b.second(), b.number());
  }

  static VdifPacket first_packet(Input& input) {
    const std::string head = input.bytes(0, VdifPacket::max_header_bytes);
    if (head.size() < 16) fail("it ends inside its header");
    const VdifPacket packet(head);
    packet.check();
    return packet;
  }

  std::int64_t threads() const { return std::ssize(planes_); }
  std::int64_t max_gap() const { return per_second_ > 0 ? max_gap_s * per_second_ : max_per_second; }
  std::int64_t slot_of(const VdifPacket& packet) const {
    return (packet.second() - origin_.second()) * per_second_ + packet.number() - origin_.number();
  }
  /// Whether its header says where it belongs. That of an invalid packet need not.
  bool is_placed(const VdifPacket& packet) const {
    return !packet.is_fill() && packet.is_like(model_) && planes_.contains(packet.thread());
  }

  /// Nothing at the end of the input.
  std::optional<VdifPacket> read_packet(Input& input, std::int64_t index) const {
    const std::int64_t offset = index * model_.bytes();
    if (input.reach(offset + model_.bytes()) < offset + model_.bytes()) return std::nullopt;
    std::array<char, VdifPacket::max_header_bytes> head{};
    input.read(head.data(), model_.header_bytes(), offset);
    const VdifPacket packet({head.data(), head.size()});
    if (!packet.is_like(model_) && !packet.is_invalid() && !packet.is_fill())
      fail("the header at byte ", offset, " is not like the first: the file is damaged there, or its format changes");
    return packet;
  }

  /// Also checks it against what the survey found.
  std::optional<VdifPacket> at(Input& input, std::int64_t index) const {
    const std::optional<VdifPacket> packet = read_packet(input, index);
    if (!packet || packet->is_invalid() || packet->is_fill()) return packet;
    if (!planes_.contains(packet->thread()))
      fail("thread ", packet->thread(), " first appears at byte ", index * model_.bytes(),
           ", too late to get a place in the stream");
    if (per_second_ > 0 ? packet->number() >= per_second_ : packet->second() != origin_.second())
      fail("the time stamp at byte ", index * model_.bytes(), " does not fit the rate; give the true sample_rate");
    return packet;
  }

  static bool is_sound(const VdifPacket& packet) { return !packet.is_invalid() && !packet.is_fill(); }

  /// A window of packets from one end: the valid ones, and the invalid ones whose times are near theirs.
  std::vector<VdifPacket> survey(Input& input, std::int64_t index, int direction) const {
    std::vector<VdifPacket> packets;
    std::optional<VdifPacket> sound;
    for (std::int64_t count = 0; index >= 0 && (count < window_ || (!sound && !input.is_pipe()));
         ++count, index += direction) {
      const std::optional<VdifPacket> packet = read_packet(input, index);
      if (!packet) break;
      if (is_sound(*packet) && !sound) sound = packet;
      const bool kept = count < window_ || is_sound(*packet);
      if (kept && packet->is_like(model_) && !packet->is_fill()) packets.push_back(*packet);
    }
    std::erase_if(packets, [&](const VdifPacket& packet) {
      return sound && packet.is_invalid() && std::abs(packet.second() - sound->second()) > 1;
    });
    return packets;
  }

  void find_threads(const std::vector<VdifPacket>& head) {
    std::map<int, VdifPacket> firsts;
    for (const VdifPacket& packet : head) firsts.emplace(packet.thread(), packet);
    for (const auto& [thread, packet] : firsts) {
      planes_.emplace(thread, planes_.size());
      if (const std::int64_t apart = packet.second() - head[0].second(); std::abs(apart) > max_gap_s) {
        fail("the time stamps of threads ", head[0].thread(), " and ", thread, " are ", std::abs(apart),
             " s apart, so they cannot be lined up");
      }
    }
  }

  /// Packets a second: from the header, the user, or the highest number in the first second. 0 if it is not needed.
  void find_pace(Input& input, const VdifPacket& last, const Reading& reading) {
    const double rate = model_.sample_rate() > 0 ? model_.sample_rate() : reading.params.sample_rate.value_or(0);
    if (rate > 0) {
      const double count = rate / static_cast<double>(model_.frames());
      if (count < 0.5 || count > max_per_second || std::abs(count - std::round(count)) > 1e-6)
        fail("a rate of ", rate, " Hz is not a whole number of its ", model_.frames(), "-sample frames a second");
      per_second_ = std::llround(count);
    } else if (input.is_pipe()) {
      fail("its headers have no rate, so a pipe of it needs a sample_rate");
    } else if (last.second() != origin_.second()) {
      const std::int64_t turn =
          partition(input, [&](const VdifPacket& packet) { return packet.second() <= origin_.second(); });
      for (std::int64_t index = std::max<std::int64_t>(0, turn - window_); index < std::min(packets_, turn + window_);
           ++index) {
        const VdifPacket packet = read_packet(input, index).value();
        if (is_sound(packet)) per_second_ = std::max(per_second_, packet.number() + 1);
      }
      per_second_ = std::max({per_second_, last.number() + 1, origin_.number() + 1});
    }
  }

  /// About the first index whose packet is not `before`.
  template <class Before>
  std::int64_t partition(Input& input, Before before) const {
    std::int64_t low = 0;
    for (std::int64_t high = packets_; low < high;) {
      const std::int64_t middle = low + (high - low) / 2;
      std::int64_t index = middle;
      std::optional<VdifPacket> packet;
      while (index < high && !is_sound(*(packet = read_packet(input, index)))) ++index;
      if (index < high && before(*packet)) {
        low = index + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  std::int64_t bisect(Input& input, std::int64_t slot) const {
    const std::optional<VdifPacket> guess = at(input, slot * threads());
    if (guess && is_sound(*guess) && slot_of(*guess) == slot) return slot * threads();
    return partition(input, [&](const VdifPacket& packet) { return slot_of(packet) < slot; });
  }

  /// The first index from `index` on whose packet may be of this slot or a later one.
  std::int64_t pass_earlier(Input& input, std::int64_t index, std::int64_t slot) const {
    for (;; ++index) {
      const std::optional<VdifPacket> packet = at(input, index);
      if (!packet) return index;
      if (!is_sound(*packet) || slot_of(*packet) < slot) continue;
      // One packet with a wild time must not hold up the search.
      const std::optional<VdifPacket> next = slot_of(*packet) - slot > window_ ? at(input, index + 1) : std::nullopt;
      if (!next || !is_sound(*next) || slot_of(*next) - slot > window_) return index;
    }
  }

  VdifPacket model_;
  VdifPacket origin_;
  std::map<int, std::int64_t> planes_;  ///< By thread.
  std::int64_t packets_ = 0;
  std::int64_t window_ = 0;
  std::int64_t per_second_ = 0;
  std::int64_t slots_ = -1;
};

}  // namespace

bool seems_vdif(Input& input) {
  const VdifPacket first(input.bytes(0, VdifPacket::max_header_bytes));
  // No datagram is longer, and a pipe should not be waited on for more.
  if (first.bytes() <= first.header_bytes() || first.bytes() > 1 << 16) return false;
  const VdifPacket second(input.bytes(first.bytes(), VdifPacket::max_header_bytes));
  const bool moves_on = second.number() != first.number() || second.thread() != first.thread();
  return second.is_like(first) && moves_on && std::abs(second.second() - first.second()) <= 1;
}

Header read_vdif(Input& input, const Reading& reading) {
  auto layout = std::make_unique<VdifLayout>(input, reading);
  Header header;
  layout->describe(header);
  header.layout = std::move(layout);
  return header;
}

}  // namespace millrace
