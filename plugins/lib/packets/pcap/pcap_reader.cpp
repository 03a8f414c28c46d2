#include "lib/packets/pcap/pcap_reader.hpp"

namespace millrace {
namespace {

constexpr int round_datagrams = 4096;

}  // namespace

PcapReader::PcapReader(const std::string& path, const std::vector<Route>& routes, const PacketFraming& framing,
                       std::vector<Demultiplexer*> demuxes, const Host& host)
    : file_(path, routes, framing), demuxes_(std::move(demuxes)), host_(host) {}

DatagramReader::State PcapReader::read(const ReadRound& round) {
  // A round ends by the count and not by the clock, so that a replay is the same each time.
  for (int count = 0; count < round_datagrams && !ended_; ++count) {
    // A stopped replay reads no further.
    if (!waiting_ && round.waits) waiting_ = file_.next();
    if (!waiting_) {
      ended_ = true;
      if (!file_.damage().empty()) host_.warn("the capture is read up to where it is damaged: " + file_.damage());
      break;
    }
    Demultiplexer& demux = *demuxes_[waiting_->route];
    if (waiting_->is_cut) {
      ++demux.counts().received;
      demux.counts().reject("the capture has only its start; capture with -s 0");
    } else if (!demux.offer(waiting_->bytes, waiting_->arrival())) {
      return State::blocked;
    }
    waiting_.reset();
  }
  return ended_ ? State::ended : State::busy;
}

}  // namespace millrace
