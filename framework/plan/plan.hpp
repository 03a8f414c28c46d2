// A plan settles every type, place and size of a run. Making one uses no GPU and no thread.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <millrace/stage/stream.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "config/config.hpp"
#include "plan/steps.hpp"
#include "registry/stage.hpp"

namespace millrace {

/// The machine that a plan is for.
struct Target {
  std::string backend = "cpu";
  std::string device;
  /// The code that stages placed on the GPU run: MR_CUDA, MR_CPU where a back end only acts like a
  /// GPU, or 0 where there is none.
  std::uint32_t gpu_code = 0;
  int cores = 1;
  std::int64_t host_bytes = INT64_MAX;
  std::int64_t gpu_bytes = INT64_MAX;
  std::int64_t cache_bytes = 1 << 20;  ///< Of one core.
  std::int64_t shared_cache_bytes = 0;
  std::vector<int> near_cpus{};  ///< Those on the GPU's NUMA node, if the run should keep to them.
};

/// How bytes in a stage's own form become the stream that they stand for.
struct Decoding {
  Stream result;
  std::string type;
  std::string params;
};

/// As the end of a range: the stream's own.
constexpr std::int64_t no_limit = INT64_MAX;

/// Streams with the same clock come at rates in a fixed ratio. No two ranks number theirs alike.
struct Pace {
  std::int64_t clock = 0;
  long double rate = 1;
  std::int64_t family = 0;  ///< Shared by streams that can hold each other up, whatever their clocks.
};

/// A stream's way from one rank, or from each in turn, to another.
struct Link {
  int number = 0;  ///< The same on every rank.
  std::vector<int> senders;
  int receiver = 0;
  /// If the senders each give a result that is to be merged: how, and of how many frames in all.
  std::uint32_t merge = MR_MERGE_NONE;
  std::int64_t merged_frames = 0;
  Pace pace;
  double lag = 0;                       ///< How many frames the stream may trail its sources by, on the sender's side.
  std::atomic<bool> is_broken = false;  ///< Its end is no true tail. Known with the last block.
};

/// One output of a stage. Stages, edges and chains refer to each other by index.
struct Edge {
  Stream stream;
  Place place = Place::cpu;
  int producer = 0;
  std::vector<int> consumers;
  std::optional<Decoding> decoding;  ///< If set, `stream` is bytes, which only copies and the decoder read.

  std::int64_t block_frames = 0;       ///< The most that one block writes.
  std::int64_t ring_frames = 0;        ///< 0 inside a chain, where the block stays in its lane's buffer.
  std::int64_t reach_frames = 0;       ///< The longest span of the ring that is read or written at once.
  std::optional<Crossing> crossing{};  ///< Of a ring that both the host and the GPU use.
  bool is_periodic = false;            ///< Its ring must keep its exact size, since graphs hold addresses in it.
  bool is_fused = false;               ///< Its frames are never stored.
  /// Its readers wait for this many of the writer's blocks, and take them as one.
  std::int64_t pieces = 1;

  /// The frames that this rank makes, where ranks share the stream.
  std::int64_t first = 0;
  std::int64_t limit = no_limit;

  const Stream& decoded() const { return decoding ? decoding->result : stream; }
};

/// On which side of the stage that does its work a fused stage lies.
enum class Fused : std::uint8_t { no, before, after };

struct PlannedStage {
  std::string name;
  std::string type;
  Place place = Place::cpu;
  bool inserted = false;
  bool is_shipped = false;
  bool copies = false;
  bool lossy = false;          ///< It asks for a stage in front that spills.
  bool spills = false;         ///< It drops a block that its output has no room for.
  bool lends = false;          ///< The embedding program does its work.
  bool is_split = false;       ///< Every rank runs it, on a range of the stream.
  std::shared_ptr<Link> link;  ///< If it sends or receives.
  /// Null if it is fused, and for a copy whose data is already in place, whose input edge is its output too.
  std::unique_ptr<Stage> instance;
  Fused fused = Fused::no;
  int fused_into = -1;
  std::vector<int> inputs;
  std::vector<int> given;  ///< Its inputs as they were before fusion passed over any.
  std::vector<int> outputs;
  Steps steps;
  std::vector<KeptAxis> kept_axes;
  Scratch scratch;
  std::int64_t room = 0;  ///< See mr_setup.
  std::vector<std::pair<std::string, std::string>> facts;

  int chain = -1;
  std::int64_t first = 0;  ///< Its first position on this rank.
  std::int64_t max_steps = 0;
  std::int64_t max_frames = 0;

  std::int64_t scratch_bytes() const { return scratch.fixed + scratch.per_step * max_steps; }
  /// Whether it is in a chain, and has blocks cut for it.
  bool is_scheduled() const { return instance || fused == Fused::after; }
  /// It makes one result of the whole stream, so ranks each make one of their range.
  bool merges() const { return is_split && steps.merge != MR_MERGE_NONE; }
  /// A source that gives frames as they come, rather than any span on demand.
  bool is_live() const { return inputs.empty() && !steps.stateless; }
};

enum class Executor : std::uint8_t { workers, gpu, own_thread, program };

/// Stages that a block passes back to back on one lane. Rings lie between chains.
struct Chain {
  std::vector<int> stages;
  Executor executor = Executor::workers;
  std::int64_t quantum = 1;      ///< Units of the first stage that give whole units in all the others.
  std::int64_t block_units = 1;  ///< A multiple of the quantum.
  int lanes = 1;
  int lanes_at_work = 1;          ///< At any one time. The others are for blocks that wait for their turn.
  std::int64_t buffer_bytes = 0;  ///< Of each of a lane's buffers, which its stages write by turns.

  int calls = 0;             ///< Its stages that are not fused.
  bool is_replayed = false;  ///< Its whole blocks may run as graphs.

  std::int64_t limit = no_limit;  ///< Where its input ends for this rank.

  int buffers() const { return std::min(2, calls - 1); }
};

struct FileUse {
  std::string path;
  bool writes = false;
  std::string user;
  bool is_pattern = false;
  std::string resolved{};  ///< Absolute, with links followed.
};

/// By what identifies the file, whatever name it is reached by.
using FileUses = std::map<std::string, FileUse>;

struct Plan {
  Target target;
  Engine engine;                     ///< With every auto settled.
  int chain_streams = 1;             ///< The most of engine.streams that one chain may use.
  bool has_spare_lanes = false;      ///< A chain on the workers may have more lanes than there are threads.
  std::vector<PlannedStage> stages;  ///< Each after those it reads; edges and chains likewise.
  std::vector<Edge> edges;
  std::vector<Chain> chains;
  FileUses files;
  Seat seat;
};

/// Of rings, lane buffers and scratch. What stages allocate when they start comes on top.
struct MemoryUse {
  std::int64_t host = 0;
  std::int64_t pinned = 0;  ///< Part of `host`.
  std::int64_t gpu = 0;
  std::int64_t managed = 0;  ///< Part of both `host` and `gpu`.
};

}  // namespace millrace
