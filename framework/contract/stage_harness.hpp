#pragma once

#include <deque>

#include "contract/guarded_buffer.hpp"
#include "contract/stage_under_test.hpp"
#include "runtime/execute/run_memory.hpp"

namespace millrace {

/// One life of a stage, from its start to its flush, with a host that checks each call. It cuts
/// blocks as the schedule does. What the stage does wrong comes out as an exception.
class StageHarness {
 public:
  /// For blocks of up to `max_units`, of `frames` random frames in all.
  StageHarness(TestPlan mount, Backend* gpu, std::int64_t frames, std::int64_t max_units, std::byte poison);
  StageHarness(const StageHarness&) = delete;
  StageHarness& operator=(const StageHarness&) = delete;
  ~StageHarness();

  /// Sets a live parameter, for all frames.
  void change(const Node& value) { stage().instance->change(stage().instance->check_change(value), 0); }

  // One of these may be called. They take each block's units from `sizes`, over and over, and return the outputs.

  /// With `late`, each block's stream is kept busy, and poisons the output just before the stage's work.
  std::vector<Bytes> run_in_order(const Shape& sizes, bool late = false);
  std::vector<Bytes> run_shuffled(const Shape& sizes, bool two_at_once);
  /// As a graph would, which was recorded on the first block.
  std::vector<Bytes> run_as_first(const Shape& sizes);
  /// For a source that is not stateless: takes what comes for a second, and cancels it. Calls `stuck` if that has no
  /// effect.
  void run_live(const std::function<void()>& stuck);
  /// Calls it again and again on the same memory. Returns the frames that it takes, or a source gives, in a second.
  double measure();

 private:
  struct Piece {
    Cut cut;
    bool last = false;
  };
  struct Lane {
    std::unique_ptr<Queue> queue;
    std::deque<GuardedBuffer> memory{};  ///< Inputs, outputs, then scratch.
    std::vector<mr_port> ports{};
    std::vector<const mr_port*> pointers{};
    mr_block block{};
  };

  const PlannedStage& stage() const { return mount_.stage(); }
  std::int64_t room_for(const Piece& piece) const;
  void add_lane();
  std::vector<Piece> cut(const Shape& sizes) const;
  std::span<const std::byte> input_of(const Piece& piece, std::size_t input) const;
  void aim(Lane& lane, const Piece& piece);
  void load(Lane& lane, const Piece& piece);
  bool process(Lane& lane);
  bool call(Lane& lane);
  void call_both();
  void take_until_cancelled(const std::function<void()>& stuck);
  std::int64_t produced(const mr_port& port) const;
  void collect(Lane& lane, const Piece& piece);
  std::vector<Bytes> finish();

  TestPlan mount_;
  RunMemory storage_;
  Backend& backend_;
  std::int64_t frames_;
  std::int64_t max_units_;
  std::int64_t max_steps_;
  std::byte poison_;
  std::vector<Bytes> inputs_;  ///< From the start of the lead.
  std::vector<Bytes> outputs_;
  std::deque<Timebase> timebases_;  ///< Of the ports.
  std::deque<Lane> lanes_;
};

}  // namespace millrace
