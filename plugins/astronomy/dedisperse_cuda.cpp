#include <millrace/stage.hpp>

#include "astronomy/dedisperse.hpp"
#include "lib/configure/memory.hpp"
#include "lib/dsp/dedisperse/gpu_tiles.hpp"
#include "lib/gpu/device_buffer.cuh"
#include "lib/jit/fragment_chain.hpp"
#include "lib/jit/runtime_kernel.hpp"

namespace millrace {
namespace {

class DedisperseCuda : public Dedisperse {
 public:
  void configure(Setup& setup) {
    configure_output(setup);
    tiling_ = DedisperseTiling(table_, in_.dtype.bytes());
    setup.allocates(tiling_.table_bytes(table_)).allocates_on_host(tiling_.table_bytes(table_));
    // A turned block holds the whole history, and its kernels fill the card. So blocks take turns with one buffer.
    const std::int64_t column_bytes = in_.elements() * tiling_.word_bytes();
    const std::int64_t more_words = longest_ + tiling_.tile().words() + DedisperseJob::turned_side;
    setup.splits().allocates(saturated_bytes(static_cast<double>(column_bytes) * static_cast<double>(more_words)), 0,
                             column_bytes / frames_per_word());
    // Each block turns its history again, and must have enough tiles to fill the card.
    constexpr std::int64_t fewest_frames = 8192;
    setup.batch(pad_to(std::max(longest_, fewest_frames), frames_per_word() * tiling_.tile().words()));
  }

  void start(Start& start) {
    Dedisperse::start(start);
    const DedisperseTables tables = tiling_.tables(table_);
    job_.stretches = start.upload(tables.stretches);
    job_.offsets = start.upload(tables.offsets);
    job_.indices = start.upload(tables.indices);
    job_.turned = start.allocate<char>(in_.elements() * pitch_for(start.max_steps()) * tiling_.word_bytes());
    job_.outer = table_.outer;
    job_.inner = table_.inner;
    job_.channels = static_cast<int>(table_.channels());
    job_.trials = static_cast<int>(table_.trials());
    job_.trial_tiles = tiling_.tiles();
    job_.slot_chunks = tiling_.slot_chunks();
    constexpr const char* header = "lib/dsp/dedisperse/dedisperse.rtc.cuh";
    const std::string value = element_type(in_.dtype);
    turn_ = RuntimeKernel({header, "", text("TurnChannels<", value, ", ", in_.elements(), ">")}, start);
    const auto [warps, trials, words, channels, blocks] = tiling_.tile();
    const std::string sizes = text(warps, ", ", trials, ", ", words, ", ", channels, ", ", blocks);
    sum_ = RuntimeKernel({header, "", text("SumChannels<", value, ", ", sizes, ">")}, start, tiling_.shared_bytes());
  }

  void process(GpuBlock block) {
    if (block.steps() == 0) return;
    constexpr int side = DedisperseJob::turned_side;
    DedisperseJob job = job_;
    job.in = block.input().data;
    job.out = block.out<float>().data();
    job.frames = block.input().frames;
    job.steps = block.steps();
    job.words = divide_up(job.steps, frames_per_word());
    job.word_tiles = static_cast<int>(divide_up(job.words, tiling_.tile().words()));
    job.pitch = pitch_for(job.steps);
    if (const auto shares = mark_output(block)) job.shares = shares_.upload(*shares, block.stream());
    turn_.launch(divide_up(in_.elements(), side) * (job.pitch / side), job, block.stream());
    sum_.launch(table_.rows() * job.word_tiles * job.trial_tiles, job, block.stream());
  }

 private:
  std::int64_t frames_per_word() const { return in_.dtype.is_float() ? 1 : 2; }

  std::int64_t pitch_for(std::int64_t steps) const {
    const std::int64_t words = pad_to(divide_up(steps, frames_per_word()), tiling_.tile().words());
    return pad_to(words + longest_, DedisperseJob::turned_side);
  }

  DedisperseTiling tiling_;
  DedisperseJob job_{};  ///< What is the same for all blocks.
  RuntimeKernel turn_, sum_;
  DeviceBuffer shares_;
};

}  // namespace

MILLRACE_STAGE("dedisperse", DedisperseCuda)

}  // namespace millrace
