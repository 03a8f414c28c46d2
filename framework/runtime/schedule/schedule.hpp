#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "marks/marks.hpp"
#include "plan/plan.hpp"
#include "runtime/execute/task.hpp"
#include "runtime/observe/latency.hpp"

namespace millrace {

/// What the schedule has seen pass a stage.
struct Flow {
  std::int64_t frames_in = 0;
  std::int64_t bytes_in = 0;
  std::int64_t leftover = 0;   ///< Frames of a dropped tail, or that the other input had no match for.
  std::int64_t dropped = 0;    ///< Frames that the stage never took, because it failed.
  std::int64_t spilled = 0;    ///< Frames that a lossy branch had no room for.
  std::int64_t unclaimed = 0;  ///< Frames that came to, or from, the program after its end had closed.
  std::int64_t replayed = 0;   ///< Blocks that ran as a graph.
  double busy_s = 0;
  double waited_s = 0;
};

/// Where a chain stands.
struct Standing {
  int running = 0;
  std::int64_t retired = 0;
  bool stopping = false;
  bool finished = false;
  double ring_fill = 0;  ///< The share of its fullest input ring that it has yet to let go of.
};

/// Decides which block may run next. It has no thread, lock or data of its own: it only counts frames.
///
/// Tasks of a chain are claimed in order, may end in any order, and retire in order. Only retiring
/// makes their output readable and their input's room writable, so a claimed task never waits for data.
class Schedule {
 public:
  /// Executors are numbered: these two, then one for each chain that has a thread of its own.
  static constexpr int workers = 0;
  static constexpr int gpu = 1;

  /// It asks `marks` only where captures lie.
  Schedule(const Plan& plan, const Marks& marks);

  int executors() const { return static_cast<int>(executors_.size()); }
  bool has_chains(int executor) const { return !executors_[executor].chains.empty(); }

  bool ready(int executor);
  /// Null if nothing can run. Tries the chains below `previous` first, so that a block travels on
  /// while it is still in cache, and takes `lane` if that is free.
  Task* claim(int executor, int previous, int lane);
  void complete(Task& task);
  /// A parked task keeps its lane, and leaves its thread to other tasks.
  void park(const Task& task, bool is_parked);

  /// While it is paused, no task of the chain is claimed.
  void pause(int chain, bool paused) { chains_[chain].paused = paused; }
  bool is_idle(int chain) const { return chains_[chain].running == 0; }
  bool has_finished(int chain) const { return chains_[chain].finished; }
  /// Of an idle chain's stage: the next frame of its input, or of a source's output.
  std::int64_t position(int index) const;

  // A chain that the program runs has no tasks. Its AppEndpoint moves it on with these.

  /// How many frames from `first` a source has room for, or a sink has been given.
  std::int64_t on_offer(int chain, std::int64_t first) const;
  /// Whether a sink will be given no more.
  bool has_all(int chain) const { return supply(chain).closed; }
  /// A source's frames before `end` are written, or a sink's are no longer needed.
  void advance(int chain, std::int64_t end);
  /// The program's side of the figures.
  Flow& account(int chain) { return flows_[plan_.chains[chain].stages.front()]; }
  void close(int chain, bool failed);
  /// A sink wants no more. If no other reader does, the chain that writes its input ends where it is.
  /// True if that has happened now.
  bool cut_off(int chain);
  bool has_cut_off_source() const { return has_cut_off_source_; }

  /// Ends every source. What they have given still drains.
  void stop();
  /// Likewise, but their ends are no true tails.
  void fail();
  /// Whether this chain is a source that has been told to end.
  bool stopping(int chain) const { return chains_[chain].stopping; }
  /// Lets what sources have given so far move on, in part-filled blocks. False if they have given nothing since last
  /// time.
  bool hurry();
  /// Sinks that asked for ticks get a block, even if there are no frames for it.
  void tick();
  /// Gives up on every chain. A task that is still running may be completed, to no effect.
  void abandon();

  bool finished() const { return unfinished_ == 0; }
  /// Unfinished, with nothing running and nothing that can.
  bool stuck();
  /// Nothing is running or can run but these chains, and if one of them is on the GPU, the others there.
  bool waits_only_for(const std::vector<int>& stalled);

  std::int64_t written(int edge) const { return edges_[edge].written; }
  /// No reader of the edge will be given a frame before this.
  std::int64_t passed(int edge) const;
  Flow flow(int index) const;
  Standing standing(int chain) const;
  /// By sink.
  const std::map<int, LatencyHistogram>& delays() const { return delays_; }

 private:
  struct EdgeState {
    std::int64_t written = 0;
    std::int64_t due = INT64_MAX;  ///< Frames before this do not wait for their block to fill.
    bool closed = false;
    bool broken = false;  ///< Broken off, so its end is no true tail.
    SourceTimes origins;
  };

  struct ChainState {
    std::vector<Task> tasks;  ///< Circular, by sequence.
    std::vector<char> lane_busy;
    int executor = 0;
    int running = 0;
    int parked = 0;  ///< Of those.
    std::int64_t claimed = 0;
    std::int64_t retired = 0;
    std::int64_t position = 0;  ///< Of the next unit to claim.
    std::int64_t released = 0;
    bool held_up = false;
    bool paused = false;
    bool is_owed_tick = false;
    bool is_wanted = false;
    bool is_cut_off = false;
    bool stopping = false;
    bool closing = false;  ///< No more tasks will be claimed.
    bool failed = false;
    bool finished = false;
  };

  struct ExecutorState {
    std::vector<int> chains;
    int running = 0;
    int limit = 1;
  };

  /// How far a chain's inputs all reach.
  struct Supply {
    std::int64_t end = INT64_MAX;
    std::int64_t due = INT64_MAX;
    bool closed = false;
    bool broken = false;
    bool is_limited = false;  ///< It ends where this rank's range does.
  };

  const PlannedStage& head(int chain) const { return plan_.stages[plan_.chains[chain].stages.front()]; }
  const PlannedStage& tail(int chain) const { return plan_.stages[plan_.chains[chain].stages.back()]; }
  bool admits(int executor) const;
  Supply supply(int chain) const;
  std::int64_t room_end(int edge) const;
  Task* prepare(int chain);
  bool cut_block(int index, Task& task) const;
  bool offer_room(int chain, Task& task) const;
  void retire(const Task& task);
  void pass_on_origin(int chain, std::int64_t frame, Clock::time_point read);
  void finish(int chain);
  void stop_unwanted_sources();

  const Plan& plan_;
  const Marks& marks_;
  std::vector<EdgeState> edges_;
  std::vector<ChainState> chains_;
  std::vector<ExecutorState> executors_;
  std::vector<Flow> flows_;
  std::map<int, LatencyHistogram> delays_;
  int unfinished_;
  bool serial_;
  bool is_stopped_ = false;
  bool failed_ = false;
  bool has_cut_off_source_ = false;
};

}  // namespace millrace
