#include "lib/packets/pcap/pcap_reader.hpp"

namespace millrace {
namespace {

constexpr int round_datagrams = 4096;

}  // namespace

PcapReader::PcapReader(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing,
                       std::vector<Demultiplexer*> demuxes, const Host& host)
    : file_(path, routes, framing), demuxes_(std::move(demuxes)), host_(host) {}

bool PcapReader::flush() { return std::ranges::all_of(demuxes_, &Demultiplexer::flush); }

bool PcapReader::have_senders_stopped(std::int64_t time_ns) {
  return std::ranges::all_of(demuxes_, [&](Demultiplexer* demux) { return demux->has_stopped(time_ns); });
}

void PcapReader::read_next(const ReadRound& round) {
  // A stopped replay reads no further.
  if (!waiting_ && round.waits) waiting_ = file_.next();
  if (!waiting_) {
    ended_ = true;
    if (!file_.damage().empty()) host_.warn("the capture is read up to where it is damaged: " + file_.damage());
  } else if (have_senders_stopped(waiting_->arrival().time_ns)) {
    ended_ = true;
    host_.warn("the capture is read up to where all its senders have stopped, and has more datagrams after that");
  }
}

DatagramReader::State PcapReader::read(const ReadRound& round) {
  if (!flush()) return State::blocked;
  // A round ends by the count and not by the clock, so that a replay is the same each time.
  for (int count = 0; count < round_datagrams && !ended_; ++count) {
    read_next(round);
    if (ended_) break;
    Demultiplexer& demux = *demuxes_[waiting_->route];
    if (waiting_->is_cut) {
      ++demux.counts().received;
      demux.counts().reject("the capture has only its start; capture with -s 0");
    } else if (!demux.offer(waiting_->bytes, waiting_->arrival())) {
      return State::blocked;
    }
    waiting_.reset();
    if (!demux.flush()) return State::blocked;
  }
  if (!ended_) return State::busy;
  for (Demultiplexer* demux : demuxes_) demux->expire_all_heaps();
  return flush() ? State::ended : State::blocked;
}

}  // namespace millrace
