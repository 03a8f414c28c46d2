#include "lib/packets/receive/receiver.hpp"

#include "lib/packets/receive/socket_reader.hpp"

namespace millrace {

using namespace std::chrono_literals;

Receiver::Receiver(ReceiverConfig config, Start& start)
    : config_(std::move(config)),
      demuxes_(make_demuxes()),
      readers_(open_readers(start), config_.cpus),
      time_marker_(start, config_.samples.rate, config_.start_ns),
      publisher_(demuxes_, config_, time_marker_, start),
      aligner_(readers_, config_.window, config_.policy, time_marker_, start),
      latency_(start.latency_s()) {}

std::vector<Demultiplexer*> Receiver::make_demuxes() {
  std::vector<Demultiplexer*> demuxes;
  const std::int64_t each = config_.window.planes / std::ssize(config_.routes);
  for (std::int64_t plane = 0; plane < config_.window.planes; plane += each)
    demuxes.push_back(&demux_storage_.emplace_back(config_.framing, config_.samples, config_.streams, plane,
                                                   config_.window, config_.policy));
  return demuxes;
}

std::vector<std::unique_ptr<DatagramReader>> Receiver::open_readers(const Host& host) {
  std::vector<std::unique_ptr<DatagramReader>> readers;
  if (config_.pcap_path) {
    readers.push_back(
        std::make_unique<PcapReader>(*config_.pcap_path, config_.routes, config_.framing, demuxes_, host));
    return readers;
  }
  std::int64_t granted_bytes = config_.sockets.buffer_bytes;
  std::vector<std::string> names;
  bool has_group = false;
  for (const Route& route : config_.routes) {
    UdpReceiveSocket opened = open_udp_receiver(route.listen, route.sender, config_.sockets);
    has_group |= opened.is_multicast;
    granted_bytes = std::min(granted_bytes, opened.buffer_bytes);
    names.push_back(opened.name + (route.sender ? " for " + route.sender->host : ""));
    readers.push_back(std::make_unique<SocketReader>(std::move(opened.socket), *demuxes_[readers.size()],
                                                     config_.window, interrupt_, config_.may_read_ahead));
  }
  if (!has_group && !config_.sockets.interface.empty()) refuse_for_unicast("interface");
  const double bytes_per_s =
      config_.samples.rate * static_cast<double>(config_.window.cell_bits * config_.window.planes) / 8;
  if (granted_bytes < config_.sockets.buffer_bytes &&
      (bytes_per_s == 0 || static_cast<double>(granted_bytes) < bytes_per_s)) {
    host.warn(text("the socket's buffer is clipped to ", granted_bytes,
                   " bytes, so a short delay may lose packets; raise the limit with: sysctl -w net.core.rmem_max=",
                   config_.sockets.buffer_bytes));
  }
  for (const std::string& name : names) host.info("listening on " + name);
  return readers;
}

/// A stopped source takes all that has arrived, as far as there is room.
void Receiver::drain() {
  const ReadRound round{Clock::now() + 200ms, false};
  do {
    readers_.run(round);
    for (Demultiplexer* demux : demuxes_) {
      if (!demux->expire_all_heaps()) demux->flush();
    }
  } while (aligner_.update(true) && Clock::now() < round.deadline);
}

/// Completes the counts at the end of the run.
void Receiver::close() {
  aligner_.close();
  for (std::size_t reader = 0; reader < readers_.size(); ++reader) readers_.reader(reader).close();
  publisher_.count_unread(aligner_.unplaced_bytes());
  for (const Demultiplexer* demux : demuxes_) publisher_.count_unread(demux->held_bytes());
}

/// What a SPEAD heap waits for is overdue when a missing packet would be. A capture has no time-outs.
void Receiver::expire_heaps() {
  const std::int64_t wait_ns = std::llround(latency_ / 4 / 1ns);
  for (std::size_t reader = 0; !config_.pcap_path && reader < readers_.size(); ++reader)
    demuxes_[reader]->expire_heaps(readers_.reader(reader).caught_up_ns() - wait_ns);
}

bool Receiver::have_senders_stopped() {
  bool have_all = !config_.pcap_path;
  for (std::size_t reader = 0; !config_.pcap_path && reader < readers_.size(); ++reader)
    have_all &= demuxes_[reader]->has_stopped(readers_.reader(reader).caught_up_ns());
  return have_all;
}

bool Receiver::is_idle() const {
  if (!config_.idle_timeout_s || !last_packet_ || Clock::now() - *last_packet_ < *config_.idle_timeout_s * 1s)
    return false;
  for (std::size_t reader = 0; reader < readers_.size(); ++reader) {
    if (!readers_.is_drained(reader)) return false;
  }
  return true;
}

bool Receiver::has_input_ended(bool has_packets, bool have_stopped) {
  if (has_packets) last_packet_ = Clock::now();
  if (readers_.state(0) == DatagramReader::State::ended) return true;
  if (is_ending_ || (!have_stopped && !is_idle())) return false;
  // The packets of heaps that were still waiting take another round.
  bool is_empty = true;
  for (Demultiplexer* demux : demuxes_) is_empty &= demux->expire_all_heaps();
  return is_empty;
}

/// The longest that a round may last. With one socket, a round ends as soon as packets have come, so an idle source
/// that has no time-out pending can have long rounds.
std::chrono::duration<double> Receiver::round_time() const {
  const bool is_quiet = !last_packet_ || (!config_.idle_timeout_s && Clock::now() - *last_packet_ > 1s + 2 * latency_);
  return is_quiet && readers_.size() == 1 ? 250ms : std::clamp<std::chrono::duration<double>>(latency_ / 8, 1ms, 50ms);
}

void Receiver::fill(const CpuBlock& block) {
  if (publisher_.must_fail())
    fail("a packet was lost or the count jumped after frame ", block.output().position, ", and on_loss is fail");
  const Clock::duration held_up = block.held_up() ? Clock::now() - returned_ : Clock::duration();
  config_.window.move_to(block.output().data, block.output().position);
  if (block.last() && !is_ending_) drain();
  is_ending_ |= block.last();
  if (!is_ending_)
    readers_.run({Clock::now() + std::chrono::duration_cast<Clock::duration>(round_time()), true, false, held_up});
  expire_heaps();
  const bool have_stopped = !is_ending_ && have_senders_stopped();
  bool progressed = aligner_.update(is_ending_);
  while (is_ending_ && aligner_.update(true)) progressed = true;
  const bool is_over = is_ending_ && (aligner_.finish(!block.last()) || block.last());
  if (is_over) close();
  const bool has_packets = publisher_.collect_counts();
  const std::int64_t frames = publisher_.publish(is_over, aligner_.first_break());
  block.produced(frames);
  if (publisher_.must_fail() && block.last()) fail("a packet was lost, and on_loss is fail");
  for (const Demultiplexer* demux : demuxes_) demux->check_streams(is_over);
  if (is_over && !publisher_.must_fail()) return block.end();
  is_ending_ |= has_input_ended(has_packets, have_stopped);
  bool is_blocked = false;
  for (std::size_t reader = 0; reader < readers_.size(); ++reader) {
    readers_.set_silent(reader, aligner_.is_silent(reader));
    is_blocked |= readers_.state(reader) == DatagramReader::State::blocked;
  }
  // While readers are blocked until a time-out, rounds may end at once, and this loop would spin.
  if (!config_.pcap_path && is_blocked && !has_packets && !progressed && frames == 0) interrupt_.sleep(1);
  returned_ = Clock::now();
}

}  // namespace millrace
