// Keeps the changes that are to come for one call of a chain, and says which block must make each.
#pragma once

#include <array>
#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "marks/marks.hpp"
#include "runtime/execute/spin.hpp"
#include "runtime/schedule/task.hpp"

namespace millrace {

/// The stages that a block passes from a place in its chain on, fused ones too, up to and with the stage `last`.
std::vector<int> stages_up_to(const Plan& plan, const Chain& chain, std::size_t place, int last);

/// A change for the next block to be claimed, whose caller waits for the stage's answer.
struct AwaitedChange {
  enum class State : std::uint8_t { waiting, withdrawn, making, answered };

  std::atomic<State> state = State::waiting;
  std::exception_ptr refusal;  ///< It may be read once the change is answered.

  /// Whoever is first, the caller or the block, gets true.
  bool take(State next) {
    State expected = State::waiting;
    return state.compare_exchange_strong(expected, next);
  }
};

/// Stands in front of a stage that has live parameters, or that runs the fragments of some that have.
///
/// A block whose frames all come before the first change passes at once. Any other waits until the earlier blocks have
/// left the stage, or until they have made the changes that it waits for. So the block that makes a change is alone in
/// that stage, while the chain's other stages go on.
///
/// Threads: any thread may call. A function that takes a task is for the thread that has it, but for is_open(), which
/// the dispatcher calls on a parked one. Its lock guards the changes, and no other is taken inside it.
class ChangeGate {
 public:
  /// A change that a block must make.
  struct Due {
    TimedChange change;
    std::int64_t frame;  ///< The first that it holds for.
    std::int64_t cut;    ///< The position of the called stage before which it must be made.
    std::int64_t id;
    std::shared_ptr<AwaitedChange> awaited;  ///< Null if it has a time.
  };

  /// `first` is the called stage's place in the chain, and `live` are the stages whose changes it is for.
  ChangeGate(const Plan& plan, const Marks& marks, const Chain& chain, std::size_t first, const std::vector<int>& live);

  bool has_stage(int stage) const;
  /// No block that has been claimed may reach `not_before`, a frame of the stage's input.
  void add(TimedChange change, std::int64_t not_before);
  /// The block with this sequence number, which has not been claimed, is to start with the change. Its `at` is the
  /// stage's first frame in that block. Returns what to remove() if it is withdrawn.
  Due add_awaited(const TimedChange& change, std::int64_t sequence);
  /// How many changes are still to be made.
  std::int64_t pending() const { return pending_.load(); }

  /// Looks up the times of the block's frames, which the functions below need. The stages before must have had it.
  void arrive(const Task& task);
  /// Whether the block may go into the stage now.
  bool is_open(const Task& task) const;
  /// The first change that the block must make. It stays until remove(), and holds later blocks back.
  std::optional<Due> next_due(const Task& task) const;
  void remove(const Due& due);
  /// Call it once a block that has arrived has no more changes to make. The first time that a change cannot be placed,
  /// since frames come with no rate or date, it returns that change.
  std::optional<TimedChange> settle(const Task& task);
  /// Each block on the CPU calls this when it has left the stage.
  void leave(const Task& task) {
    left_[task.sequence % std::ssize(left_)].sequence.store(task.sequence, std::memory_order_release);
  }
  /// Of a live source: how many frames it may give before its next change.
  std::int64_t frames_to_next(const Task& task) const;

 private:
  struct Waiting {
    TimedChange change;
    std::int64_t not_before;  ///< A frame; or if it is awaited, a block.
    std::shared_ptr<AwaitedChange> awaited{};
  };
  /// By When::count, and then by the order in which they were added.
  using Queue = std::map<std::pair<long double, std::int64_t>, Waiting>;

  struct LiveStage {
    int stage = 0;
    int place = -1;               ///< In the chain; -1 if it is fused in front of the called stage.
    int edge = 0;                 ///< Its times are worked out from this edge's,
    std::vector<int> through;     ///< through these stages, of which it is the last.
    std::array<Queue, 3> queues;  ///< By When::Kind.
    Queue awaited;
    /// Blocks up to this jump in time have been looked at. One beyond it cannot tell from its own times whether an
    /// earlier one has a change to make.
    std::int64_t settled_jump = 0;
    std::vector<std::vector<Timebase>> timebases;  ///< By lane: those of its block's frames.
  };
  struct alignas(cache_line_bytes) LeftBlock {
    std::atomic<std::int64_t> sequence = -1;
  };
  /// The first of a queue, with the frame that its time stands for and the step that it holds from.
  struct Found {
    const LiveStage* live;
    Queue::const_iterator entry;
    std::int64_t frame;
    std::int64_t step;
  };

  const PlannedStage& called() const { return plan_.stages[chain_.stages[first_]]; }
  std::int64_t end_of(const LiveStage& live, const Task& task) const;
  std::int64_t cut_for(const LiveStage& live, std::int64_t frame) const;
  std::optional<Found> first_of(const LiveStage& live, const Queue& queue, const Task& task) const;
  static bool has_times(const LiveStage& live);
  std::optional<Found> first_due(const Task& task) const;
  bool have_earlier_left(const Task& task) const;

  const Plan& plan_;
  const Marks& marks_;
  const Chain& chain_;
  std::size_t first_;
  std::size_t origin_;           ///< The place in the chain whose marks are known when a block arrives.
  std::vector<LeftBlock> left_;  ///< Circular, by sequence.
  std::vector<MarkList> lists_;  ///< By lane.
  std::atomic<std::int64_t> pending_ = 0;
  mutable std::mutex mutex_;
  std::vector<LiveStage> stages_;
  std::int64_t added_ = 0;
  bool has_lacked_time_ = false;
};

}  // namespace millrace
