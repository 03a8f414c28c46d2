// Works out where the packets of SPEAD heaps belong. Start reading about SPEAD here.
#pragma once

#include <deque>
#include <functional>
#include <string>

#include "lib/packets/receive/heaps/header_run.hpp"
#include "lib/packets/receive/heaps/heap_pattern.hpp"
#include "lib/packets/receive/heaps/heap_steps.hpp"
#include "lib/packets/receive/heaps/heap_table.hpp"
#include "lib/packets/receive/heaps/sender_stops.hpp"
#include "lib/packets/receive/payload_writer.hpp"

namespace millrace {

/// Turns one socket's SPEAD datagrams into Packets, which a ByteSequencer puts in place. It assembles no heap.
///
/// A heap is placed once its stream, its time and the address of its samples are known, which is usually with its first
/// packet. Until then it waits, and copies of its packets are held. They become ready in the order in which they came.
/// If its first packet is lost, the sender's HeapTable infers all three from its neighbours.
///
/// Threads: as the Demultiplexer that owns it.
class HeapTracker {
 public:
  /// A datagram and its heap. The heap is null if the datagram is malformed.
  struct Reading {
    Packet packet;
    const Heap* heap = nullptr;
    bool is_held = false;  ///< It must wait, for its heap or behind the packets that are ready.
  };

  /// With `is_stop_final`, a sender that has stopped cannot go on.
  HeapTracker(const SpeadFormat& format, std::int64_t cell_bits, const Shape& streams, bool is_stop_final,
              const ReceivePolicy& policy);

  const SpeadFormat& format() const { return format_; }
  /// `start` is the datagram, or its first bytes: then it may have to be read again whole, as any may be. The result
  /// holds until the next call.
  Reading& read(const SpeadHeader& header, std::string_view start, const Arrival& arrival);
  /// The datagram that was last read is in place. Those that go straight on from it may then be given to `follow`.
  void begin_run(const SpeadHeader& header, std::string_view start);
  /// A short way for `read`, if a datagram is the next of the run and has this layout. Null if not.
  const Packet* follow(std::string_view datagram, const DatagramLayout& layout, const Arrival& arrival) {
    Packet& packet = reading_.packet;
    if (layout.header_bytes != packet.header_bytes || layout.payload_bytes != packet.payload_bytes ||
        arrival.sender() != latest_.first || !run_.takes(datagram))
      return nullptr;
    packet.arrival.time_ns = arrival.time_ns;
    if (reading_.heap->is_one_packet) {
      packet.count += packet.heap.step;
    } else {
      packet.heap.offset += static_cast<std::int32_t>(packet.payload_bytes);
    }
    return &packet;
  }
  /// Keeps a copy of the datagram that was last read.
  void hold(std::string_view datagram);

  /// A held datagram whose heap no longer waits.
  struct Ready {
    Packet packet;
    std::string datagram;
  };
  std::deque<Ready>& ready() { return ready_; }
  bool is_empty() const { return held_.empty() && ready_.empty(); }
  std::int64_t unread_bytes() const;

  /// Stops waiting for the heaps that have had no packet since `time_ns`, once a stream has begun.
  void expire(std::int64_t time_ns);
  /// Stops waiting for the heaps of senders that have stopped.
  void expire_stopped(std::int64_t now_ns);
  /// No more packets will come.
  void expire_all();

  bool has_stops() const { return has_stops_; }
  bool has_stopped(const Arrival::Sender& sender, std::uint32_t stream, std::int64_t now_ns) const;
  /// Whether a sender has begun and stopped with no samples in between. `stream` may be -1 for any.
  bool has_stopped_empty(std::int64_t stream, std::int64_t now_ns) const;

 private:
  static constexpr const char* after_stop = "it came after its sender's stop";

  struct Sender {
    Sender(std::size_t capacity, std::size_t from) : table(capacity), host(from) {}

    HeapTable table;
    std::size_t host;
    SenderStops stops;
    bool has_samples = false;
    bool is_closed = false;  ///< It has stopped for good, and begun something new.
    std::int64_t last_ns = 0;
  };
  struct Waiting {
    Sender* sender;
    Heap* heap;
  };
  struct Held {
    Sender* sender;
    const Heap* heap;
    Arrival arrival;
    std::string datagram;
  };

  Sender* find_sender(const Arrival& arrival);
  void forget_senders(std::int64_t now_ns);
  Heap& add_heap(Sender& sender, const SpeadHeader& header);
  void take_news(Sender& sender, Heap& heap, const SpeadHeader& header);
  void obey(Sender& sender, const Heap& heap, std::uint64_t control);
  void end_run();
  Reading& reject(const char* fault);
  static void describe(Sender& sender, const Heap& heap, const SpeadHeader& header, Packet& packet);

  bool settle(Sender& sender, Heap& heap, bool is_overdue);
  bool has_waited_for_order(std::int64_t now_ns) const;
  bool settle_known(Sender& sender, Heap& heap, std::uint32_t stream, bool is_overdue);
  void place(Sender& sender, Heap& heap);
  std::int64_t round_of(const Heap& heap);
  bool is_overtaken(const Waiting& waiting) const;
  void settle_waiting(const Sender* only);
  void give_up_on(const std::function<bool(const Waiting&)>& is_overdue);
  void release();

  SpeadFormat format_;
  Shape stream_ids_;      ///< As they are listed, if they are.
  std::int64_t streams_;  ///< How many it takes.
  bool is_stop_final_;
  const ReceivePolicy& policy_;
  HeapSteps steps_;
  std::map<Arrival::Sender, Sender> senders_;
  std::pair<Arrival::Sender, Sender*> latest_{};
  Reading reading_;  ///< It is written over, since clearing a Packet takes as long as all the rest.
  HeaderRun run_;    ///< The sender's table hears of its packets only when it ends.
  std::vector<Waiting> waiting_;
  std::deque<Held> held_;
  std::int64_t held_bytes_ = 0;
  std::deque<Ready> ready_;
  std::optional<std::int64_t> round_start_;  ///< A count with which a round of the streams begins.
  bool has_new_size_ = false;                ///< HeapSteps has taken one, for which any sender's heaps may be waiting.
  bool has_stops_ = false;
  bool has_samples_ = false;
  std::int64_t other_heaps_ = 0;  ///< With an array that is not the data item.
};

}  // namespace millrace
