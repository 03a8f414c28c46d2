// The top of udp_source's receiving code. Start reading here.
#pragma once

#include <deque>
#include <millrace/stage/block.hpp>

#include "lib/io/interrupt.hpp"
#include "lib/packets/receive/aligner.hpp"
#include "lib/packets/receive/frame_publisher.hpp"
#include "lib/packets/receive/receiver_config.hpp"

namespace millrace {

/// Fills udp_source's blocks. Each block takes three steps:
///
/// 1. A round of reading, on a thread for each socket. A datagram goes from a DatagramReader through a Demultiplexer to
///    its sender's Sequencer or RawWriter, which puts the payload in the ReceiveWindow.
/// 2. The Aligner decides where senders start or resume, and its Timeouts which packets are no longer waited for.
/// 3. The FramePublisher fills and marks gaps, and passes on the frames that every sender has completed.
///
/// Threads: the source's thread calls all but `cancel`. Steps 2 and 3 run on it while the others wait, so there is no
/// lock.
class Receiver {
 public:
  Receiver(ReceiverConfig config, Start& start);

  void fill(const CpuBlock& block);
  /// Any thread.
  void cancel() const { interrupt_.raise(); }

 private:
  std::vector<Demultiplexer*> make_demuxes();
  std::vector<std::unique_ptr<DatagramReader>> open_readers(const Host& host);
  std::chrono::duration<double> round_time() const;
  void drain();
  void close();
  void expire_heaps();
  bool have_senders_stopped();
  bool is_idle() const;
  bool has_input_ended(bool has_packets, bool have_stopped);

  ReceiverConfig config_;
  Interrupt interrupt_;
  std::deque<Demultiplexer> demux_storage_;
  std::vector<Demultiplexer*> demuxes_;
  ReaderThreads readers_;
  TimeMarker time_marker_;
  FramePublisher publisher_;
  Aligner aligner_;
  std::chrono::duration<double> latency_;
  std::optional<Clock::time_point> last_packet_;
  Clock::time_point returned_ = Clock::now();
  bool is_ending_ = false;
};

}  // namespace millrace
