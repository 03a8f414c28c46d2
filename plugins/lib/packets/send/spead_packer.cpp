#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <utility>

#include "lib/packets/protocols/spead_header.hpp"
#include "lib/packets/send/packer.hpp"
#include "lib/packets/send/spead_descriptor.hpp"

namespace millrace {
namespace {

constexpr std::int64_t usual_heap_bytes = 64 << 10;
/// A heap goes once it is full, so a slow stream gets this many a second, or one for each frame.
constexpr double least_heaps_per_second = 100;
/// With three items and their descriptors.
constexpr std::int64_t longest_spead_header = 88;
/// With that header, it fits Ethernet's usual 1500 bytes, over IPv6 too.
constexpr std::int64_t usual_spead_payload = 1360;
/// Where heaps have a time and a stream, their counts end in the stream, so that sinks which share a port differ.
constexpr std::uint64_t counts_for_streams = 1 << 16;

class SpeadPacker final : public Packer {
 public:
  SpeadPacker(const SpeadFormat& format, const PackerParams& params, Stream stream, std::int64_t frames)
      : format_(format),
        streams_(params.streams.empty() ? Shape{0} : params.streams),
        address_bits_(params.address_bits),
        payload_bytes_(params.payload_bytes.value_or(usual_spead_payload)),
        stream_(std::move(stream)),
        frames_(frames),
        cell_bytes_(stream_.frame_bytes() / std::ssize(streams_)),
        heaps_per_second_(stream_.frame_rate > 0
                              ? std::llround(std::clamp(stream_.frame_rate / static_cast<double>(frames), 1.0, 1e9))
                              : 1024),
        turns_(streams_.size()) {
    std::iota(turns_.begin(), turns_.end(), 0);
    // With no time, a receiver tells where a round of heaps begins by the lowest stream.
    if (!format.time) std::ranges::sort(turns_, {}, [&](std::size_t thread) { return streams_[thread]; });
  }

  std::int64_t chunk_bytes() const override { return frames_ * stream_.frame_bytes(); }
  std::int64_t threads() const override { return std::ssize(streams_); }

  std::int64_t place(const Timebase& /*timebase*/, std::int64_t offset, std::optional<std::int64_t> jump) override {
    return offset + std::max<std::int64_t>(jump.value_or(0), 0) * stream_.frame_bytes();
  }

  void announce(const Timebase& /*timebase*/, std::int64_t /*offset*/, DatagramSender& sender) override {
    start(sender);
  }

  /// Descriptors follow the samples once a second, for receivers that join late, and in a last heap that is short.
  std::int64_t pack(const PacketChunk& chunk, DatagramSender& sender) override {
    const std::int64_t frames = std::ssize(chunk.bytes) / stream_.frame_bytes();
    const bool is_described = frames != frames_ || chunk.number - described_ >= heaps_per_second_;
    if (is_described) described_ = chunk.number;
    for (std::size_t turn = 0; turn < turns_.size(); ++turn) {
      const std::size_t thread = turns_[turn];
      SpeadPointers pointers(address_bits_);
      const std::uint64_t step = format_.step.value_or(frames_);
      if (format_.time) pointers.add_immediate(*format_.time, chunk.number * step);
      if (format_.stream) pointers.add_immediate(*format_.stream, streams_[thread]);
      pointers.add_addressed(format_.data, frames * cell_bytes_);
      const std::string descriptors = is_described ? add_descriptors(pointers, frames) : "";
      const std::uint64_t count = heap_count(chunk.number, turn);
      if (send_samples(chunk, thread, pointers, count, sender)) send_tail(descriptors, pointers, count, sender);
    }
    next_number_ = chunk.number + 1;
    return 0;
  }

  void finish(DatagramSender& sender) override {
    start(sender);
    SpeadPointers pointers(address_bits_);
    pointers.add_immediate(spead::stream_control, spead::stop);
    // A receiver takes a heap with no payload for incomplete.
    pointers.add_addressed(spead::null_item, 1);
    send_tail(std::string(1, '\0'), pointers, heap_count(next_number_, 0), sender);
  }

 private:
  /// The start heap has the number -1, and the count 1 where counts rise by 1.
  std::uint64_t heap_count(std::int64_t number, std::size_t turn) const {
    const auto round = static_cast<std::uint64_t>(number + 2);
    if (!format_.time) return round * format_.step.value_or(threads()) + turn;
    return format_.stream ? round * counts_for_streams + (streams_[0] + turn) % counts_for_streams : round;
  }

  std::string add_descriptors(SpeadPointers& pointers, std::int64_t frames) const {
    Shape shape = stream_.shape();
    if (threads() > 1) shape.erase(shape.begin());
    shape.insert(shape.begin(), frames);
    std::string all;
    const auto add = [&](const std::string& descriptor) {
      pointers.add_addressed(spead::descriptor, std::ssize(descriptor));
      all += descriptor;
    };
    add(array_descriptor({format_.data, "data", text("Samples of ", stream_.dtype, ", with time as the first axis")},
                         address_bits_, stream_.dtype, shape));
    if (format_.time) add(number_descriptor({*format_.time, "time", "Of the heap's first frame"}, address_bits_));
    if (format_.stream) add(number_descriptor({*format_.stream, "stream", "Whose samples these are"}, address_bits_));
    return all;
  }

  void start(DatagramSender& sender) {
    if (std::exchange(has_started_, true)) return;
    SpeadPointers pointers(address_bits_);
    pointers.add_immediate(spead::stream_control, spead::start);
    const std::string descriptors = add_descriptors(pointers, frames_);
    send_tail(descriptors, pointers, heap_count(-1, 0), sender);
  }

  /// Sends the bytes that a heap ends with.
  void send_tail(std::string_view bytes, const SpeadPointers& pointers, std::uint64_t count,
                 DatagramSender& sender) const {
    while (!bytes.empty()) {
      const std::int64_t length = std::min(payload_bytes_, std::ssize(bytes));
      char* const to = sender.add(pointers.header_bytes() + length);
      pointers.write_header(to, count, pointers.heap_length() - std::ssize(bytes), length);
      bytes.copy(to + pointers.header_bytes(), length);
      bytes.remove_prefix(length);
    }
  }

  /// Whether a thread has lost all the frames that these bytes of its heap touch.
  bool is_lost(const PacketChunk& chunk, std::int64_t thread, std::int64_t first, std::int64_t end) const {
    const std::int64_t base = chunk.number * chunk_bytes();
    std::int64_t byte = base + first / cell_bytes_ * stream_.frame_bytes();
    for (const LostBytes& loss : *chunk.losses) {
      if (loss.first > byte) break;
      if (loss.thread.value_or(thread) == thread) byte = std::max(byte, loss.end);
    }
    return byte >= base + (end + cell_bytes_ - 1) / cell_bytes_ * stream_.frame_bytes();
  }

  /// The only way to tell the receiver of a loss is to leave out a packet. False if all are left out.
  bool send_samples(const PacketChunk& chunk, std::size_t thread, const SpeadPointers& pointers, std::uint64_t count,
                    DatagramSender& sender) const {
    const std::int64_t bytes = std::ssize(chunk.bytes) / threads();
    const auto index = static_cast<std::int64_t>(thread);
    bool has_sent = false;
    for (std::int64_t first = 0; first < bytes; first += payload_bytes_) {
      const std::int64_t end = std::min(first + payload_bytes_, bytes);
      if (chunk.lost_bytes[thread] > 0 && is_lost(chunk, index, first, end)) continue;
      has_sent = true;
      char* to = threads() == 1 ? sender.add(pointers.header_bytes(), chunk.bytes.substr(first, end - first))
                                : sender.add(pointers.header_bytes() + end - first);
      pointers.write_header(to, count, first, end - first);
      if (threads() > 1) gather(chunk.bytes.substr(index * cell_bytes_), first, end, to + pointers.header_bytes());
    }
    return has_sent;
  }

  /// Copies bytes of one thread, whose part of the first frame begins `frames`.
  void gather(std::string_view frames, std::int64_t first, std::int64_t end, char* to) const {
    const std::int64_t frame_bytes = stream_.frame_bytes();
    std::int64_t frame = first / cell_bytes_ * frame_bytes;
    for (std::int64_t within = first % cell_bytes_; first < end; within = 0, frame += frame_bytes) {
      const std::int64_t length = std::min(cell_bytes_ - within, end - first);
      std::memcpy(to, &frames[frame + within], length);
      to += length;
      first += length;
    }
  }

  SpeadFormat format_;
  Shape streams_;
  int address_bits_;
  std::int64_t payload_bytes_;
  Stream stream_;
  std::int64_t frames_;
  std::int64_t cell_bytes_;  ///< Of one stream in one frame.
  std::int64_t heaps_per_second_;
  std::vector<std::size_t> turns_;  ///< The threads, in the order in which their heaps go.
  bool has_started_ = false;
  std::int64_t described_ = 0;  ///< The latest chunk that had descriptors.
  std::int64_t next_number_ = 0;
};

void check_spead_streams(const SpeadFormat& format, const Shape& streams, const Stream& stream) {
  if (!format.stream && !streams.empty()) throw ParamError("streams", "streams needs a stream among the items");
  if (format.stream && streams.empty())
    throw ParamError("items", "items has a stream, so give its value, as in streams: [0]");
  for (const std::int64_t id : streams) {
    if (std::ranges::count(streams, id) > 1) throw ParamError("streams", "stream ", id, " is given twice");
  }
  const std::int64_t count = std::ssize(streams);
  if (count > 1 && (stream.rank() == 0 || stream.axes[0].length != count))
    throw ParamError("streams", count, " streams need a first axis of that length, but frames are ",
                     to_string(stream.shape()));
  if (!format.time && format.step.value_or(count) < count)
    throw ParamError("step", "with no time, the heap counts of ", count, " streams need a step of at least ", count);
}

}  // namespace

std::unique_ptr<Packer> spead_packer(const SpeadFormat& format, const PackerParams& params, Setup& setup) {
  const Stream stream = setup.input();
  if (params.dtype.value_or(stream.dtype) != stream.dtype)
    throw ParamError("dtype", "spead sends the stream as it is, which is ", stream.dtype, "; put a convert in front");
  if (params.payload_bytes.value_or(0) + longest_spead_header > max_datagram_bytes)
    throw ParamError("payload_bytes", "with its header, a datagram may have at most ", max_datagram_bytes, " bytes");
  if (std::max({format.data, format.time.value_or(0), format.stream.value_or(0)}) >> (63 - params.address_bits) != 0)
    throw ParamError("items", "an item ID over 0x7fff needs flavour: 64-40");
  if (format.step.value_or(0) >> (params.address_bits - 8) != 0)
    throw ParamError("step", "a count of ", params.address_bits, " bits comes round too soon for that step");
  check_spead_streams(format, params.streams, stream);
  const std::int64_t cell_bytes = stream.frame_bytes() / std::max<std::int64_t>(std::ssize(params.streams), 1);
  const std::int64_t fitting = usual_heap_bytes / cell_bytes;
  const double most = stream.frame_rate > 0 ? stream.frame_rate / least_heaps_per_second : HUGE_VAL;
  const auto usual = static_cast<std::uint64_t>(std::max(std::min(static_cast<double>(fitting), most), 1.0));
  const std::int64_t frames = params.heap_frames.value_or(std::bit_floor(usual));
  if (frames > spead::max_heap_bytes / cell_bytes)
    throw ParamError("heap_frames", "a heap may have at most 1 GiB of samples");
  return std::make_unique<SpeadPacker>(format, params, stream, frames);
}

}  // namespace millrace
