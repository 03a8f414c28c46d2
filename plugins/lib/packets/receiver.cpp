#include "lib/packets/receiver.hpp"

#include "lib/sockets/socket.hpp"

namespace millrace {

using namespace std::chrono_literals;

Receiver::Receiver(ReceiverPlan plan, Start& start)
    : plan_(std::move(plan)),
      inlets_(make_inlets()),
      team_(open_feeds(start), plan_.cpus),
      timeline_(start, plan_.samples.rate),
      ledger_(inlets_, plan_, timeline_, start),
      aligner_(team_, plan_.room, plan_.policy, timeline_, start),
      latency_(start.latency_s()) {}

std::vector<Inlet*> Receiver::make_inlets() {
  std::vector<Inlet*> inlets;
  const std::int64_t each = plan_.room.planes / std::ssize(plan_.routes);
  for (std::int64_t plane = 0; plane < plan_.room.planes; plane += each)
    inlets.push_back(
        &storage_.emplace_back(plan_.framing, plan_.samples, plan_.streams, plane, plan_.room, plan_.policy));
  return inlets;
}

std::vector<std::unique_ptr<Feed>> Receiver::open_feeds(const Host& host) {
  std::vector<std::unique_ptr<Feed>> feeds;
  if (plan_.capture) {
    feeds.push_back(std::make_unique<CaptureFeed>(*plan_.capture, plan_.routes, inlets_, host));
    return feeds;
  }
  SocketOptions granted = plan_.sockets;
  std::vector<std::string> names;
  bool has_group = false;
  for (const Route& route : plan_.routes) {
    const Endpoint sender = route.sender ? route.sender->resolve(SOCK_DGRAM).at(0) : Endpoint{};
    const Endpoint local = route.listen.resolve(SOCK_DGRAM).at(0);
    has_group |= local.is_multicast();
    File socket = open_receiver(local, route.sender ? &sender : nullptr, granted);
    names.push_back(local_endpoint(socket).name() + (route.sender ? " for " + route.sender->host : ""));
    feeds.push_back(std::make_unique<SocketFeed>(std::move(socket), *inlets_[feeds.size()], plan_.room, interrupt_));
  }
  if (!has_group && !plan_.sockets.interface.empty()) refuse_for_unicast("interface");
  const double bytes_per_s = plan_.samples.rate * static_cast<double>(plan_.room.cell_bits * plan_.room.planes) / 8;
  if (granted.buffer_bytes < plan_.sockets.buffer_bytes &&
      (bytes_per_s == 0 || static_cast<double>(granted.buffer_bytes) < bytes_per_s)) {
    host.warn(text("the socket's buffer is clipped to ", granted.buffer_bytes,
                   " bytes, so a short delay may lose packets; raise the limit with: sysctl -w net.core.rmem_max=",
                   plan_.sockets.buffer_bytes));
  }
  for (const std::string& name : names) host.info("listening on " + name);
  return feeds;
}

/// A stopped source takes all that has arrived, as far as there is room.
void Receiver::drain() {
  const Round round{Clock::now() + 200ms, false};
  do {
    team_.run(round);
  } while (aligner_.settle(true) && Clock::now() < round.deadline);
}

bool Receiver::is_exhausted(bool heard) {
  if (heard) last_heard_ = Clock::now();
  if (team_.state(0) == Feed::State::ended) return true;
  for (std::size_t feed = 0; feed < team_.size(); ++feed) {
    if (team_.state(feed) != Feed::State::drained) return false;
  }
  return plan_.idle_timeout_s && last_heard_ && Clock::now() - *last_heard_ >= *plan_.idle_timeout_s * 1s;
}

/// A lone socket's round ends with its first packet, so once nothing is pending, it need not end sooner.
std::chrono::duration<double> Receiver::round_time() const {
  const bool is_quiet = !last_heard_ || (!plan_.idle_timeout_s && Clock::now() - *last_heard_ > 1s + 2 * latency_);
  return is_quiet && team_.size() == 1 ? 250ms : std::clamp<std::chrono::duration<double>>(latency_ / 8, 1ms, 50ms);
}

void Receiver::fill(const CpuBlock& block) {
  if (ledger_.must_fail())
    fail("a packet was lost or the count jumped after frame ", block.output().position, ", and on_loss is fail");
  const Clock::duration held_up = block.held_up() ? Clock::now() - returned_ : Clock::duration();
  plan_.room.move_to(block.output().data, block.output().position);
  if (block.last() && !is_ending_) drain();
  is_ending_ |= block.last();
  if (!is_ending_)
    team_.run({Clock::now() + std::chrono::duration_cast<Clock::duration>(round_time()), true, false, held_up});
  bool progressed = aligner_.settle(is_ending_);
  while (is_ending_ && aligner_.settle(true)) progressed = true;
  const bool is_over = is_ending_ && (aligner_.finish(!block.last()) || block.last());
  for (std::size_t feed = 0; is_over && feed < team_.size(); ++feed) team_.feed(feed).close();
  if (is_over) ledger_.count_unread(aligner_.unplaced_bytes());
  const bool heard = ledger_.take_tallies();
  const std::int64_t frames = ledger_.publish(is_over, aligner_.first_break());
  block.produced(frames);
  if (ledger_.must_fail() && block.last()) fail("a packet was lost, and on_loss is fail");
  if (is_over && !ledger_.must_fail()) return block.end();
  is_ending_ |= is_exhausted(heard);
  // All may be blocked until a time is up.
  if (!plan_.capture && !heard && !progressed && frames == 0 && team_.state(0) == Feed::State::blocked)
    interrupt_.sleep(1);
  returned_ = Clock::now();
}

}  // namespace millrace
