#pragma once

#include <deque>
#include <millrace/stage/block.hpp>

#include "lib/packets/aligner.hpp"
#include "lib/packets/ledger.hpp"
#include "lib/packets/receiver_plan.hpp"

namespace millrace {

/// Fills a source's blocks. Each is one round, in which all feeds write into the ring at once. What
/// concerns several of them is settled between rounds, on one thread, so there is no lock.
class Receiver {
 public:
  Receiver(ReceiverPlan plan, Start& start);

  void fill(const CpuBlock& block);
  /// Any thread.
  void cancel() const { interrupt_.raise(); }

 private:
  std::vector<Inlet*> make_inlets();
  std::vector<std::unique_ptr<Feed>> open_feeds(const Host& host);
  std::chrono::duration<double> round_time() const;
  void drain();
  bool is_exhausted(bool heard);

  ReceiverPlan plan_;
  Interrupt interrupt_;
  std::deque<Inlet> storage_;
  std::vector<Inlet*> inlets_;
  Team team_;
  Timeline timeline_;
  Ledger ledger_;
  Aligner aligner_;
  std::chrono::duration<double> latency_;
  std::optional<Clock::time_point> last_heard_;
  Clock::time_point returned_ = Clock::now();
  bool is_ending_ = false;
};

}  // namespace millrace
