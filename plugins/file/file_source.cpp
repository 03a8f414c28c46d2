#include <millrace/stage.hpp>

#include "formats/npy.hpp"
#include "formats/recording.hpp"
#include "io/byte_order.hpp"
#include "io/byte_stream.hpp"

namespace millrace {
namespace {

/// A file that can seek is read by many lanes at once. A pipe is read as it comes.
class FileSource {
 public:
  void describe(Description& stage) {
    stage.source().help("Reads a recording: raw, .npy or SigMF, from a file or a pipe.");
    stage.param("path", path_, "The file, or - for standard input.").path().required();
    stage.param("format", format_, "Found from the content, then the name, if not given.").choices("raw|npy|sigmf");
    params_.describe(stage, "Type of the samples, for a file that does not say.");
    stage.param("offset", offset_, "Bytes to pass over before the first frame.").unit("B").range(0);
    stage.param("start", start_, "Frames to pass over.").range(0);
    stage.param("frames", frames_, "The most frames to give, counted across repeats.").range(0);
    stage.param("repeat", repeat_, "Times to play the file.").range(1).word("forever", forever);
    stage.param("iq", iq_, "Read two real channels as I and Q.");
  }

  void configure(Setup& setup) {
    try {
      recording_ = open_recording(path_, format_, params_, setup);
    } catch (const ParamError&) {
      throw;
    } catch (const std::runtime_error& reason) {
      throw ParamError("path", reason.what());
    }
    Stream stream = recording_.stream;
    if (iq_) pair_channels(stream);
    stored_ = stream.dtype;
    stream.dtype = stored_.little_endian();
    if (stream.elements() == 0)
      fail(recording_.file.name(), " has frames of shape ", to_string(stream.shape()), ", which hold nothing");
    if (offset_ > 0 && stream.frames >= 0)
      throw ParamError("offset", "offset is for files that do not count their frames; use start");
    if (__builtin_mul_overflow(start_, stream.frame_bytes(), &skip_) ||
        __builtin_add_overflow(skip_, offset_, &skip_) || skip_ > INT64_MAX / 2) {
      throw ParamError("start", "start and offset are beyond the end of any file");
    }
    if (stream.start_ns != 0 && start_ > 0) {
      const double skipped_s = stream.frame_rate > 0 ? static_cast<double>(start_) / stream.frame_rate : INFINITY;
      stream.start_ns = skipped_s < 1e9 ? stream.start_ns + std::llround(skipped_s * 1e9) : 0;
    }
    stream.frames = recording_.bytes >= 0 ? count_file(stream, setup) : count_pipe(stream);
    setup.output(stream);
  }

  void start(Start& start) {
    missing_counter_ = start.counter(
        "frames_missing", "the input is cut short of the frames that its header claims or 'frames' asks for");
    missing_counter_.add(missing_);
    if (recording_.bytes >= 0) {
      leftover_bytes_counter(start).add(leftover_);
    } else {
      pipe_.emplace(start, stored_, recording_.offset + skip_, once_);
    }
  }

  void process(CpuBlock block) {
    if (pipe_) return read_pipe(*pipe_, block);
    const mr_port& out = block.output();
    for (std::int64_t done = 0; done < out.frames;) {
      const std::int64_t first = (out.position + done) % once_;
      const std::int64_t frames = std::min(out.frames - done, once_ - first);
      char* to = static_cast<char*>(out.data) + done * out.frame_bytes;
      const std::int64_t bytes = frames * out.frame_bytes;
      if (recording_.file.read_at(to, bytes, recording_.offset + skip_ + first * out.frame_bytes) < bytes) {
        fail(recording_.file.name(), " became shorter while it was being read");
      }
      to_little_endian(to, bytes, stored_);
      done += frames;
    }
  }

  void cancel() {
    if (pipe_) pipe_->cancel();
  }

 private:
  static constexpr std::int64_t forever = -1;

  void pair_channels(Stream& stream) const {
    const bool bare = stream.rank() == 0 && params_.dtype && stream.frames < 0;
    if (stream.dtype.is_complex() || (!bare && (stream.rank() == 0 || stream.axes.back().length != 2))) {
      throw ParamError("iq", "iq needs two real channels, but the file has ", stream.dtype, " frames of shape ",
                       to_string(stream.shape()));
    }
    stream.dtype = stream.dtype.complex();
    if (!bare) stream.axes.pop_back();
  }

  std::int64_t count_file(const Stream& stream, Setup& setup) {
    setup.stateless();
    const std::string& name = recording_.file.name();
    const std::int64_t frame_bytes = stream.frame_bytes();
    if (offset_ > recording_.bytes)
      throw ParamError("offset", "offset is beyond the ", recording_.bytes, " bytes of ", name);
    std::int64_t present = (recording_.bytes - offset_) / frame_bytes;
    missing_ = std::max<std::int64_t>(0, stream.frames - present);
    if (stream.frames >= 0) present = std::min(present, stream.frames);
    if (start_ > present) throw ParamError("start", "start is beyond the ", present, " frames of ", name);
    once_ = present - start_;
    if (frames_.value_or(INT64_MAX) > once_) leftover_ = recording_.bytes - offset_ - present * frame_bytes;
    if (once_ == 0) return 0;
    if (repeat_ == forever) return frames_.value_or(MR_UNKNOWN);
    const std::int64_t total = repeat_ > INT64_MAX / once_ ? INT64_MAX : once_ * repeat_;
    missing_ = std::max(missing_, frames_.value_or(0) - total);
    return std::min(total, frames_.value_or(total));
  }

  std::int64_t count_pipe(const Stream& stream) {
    if (repeat_ != 1) throw ParamError("repeat", recording_.file.name(), " cannot seek, so it cannot repeat");
    once_ = frames_.value_or(MR_UNKNOWN);
    if (stream.frames < 0) return MR_UNKNOWN;
    once_ = std::min(std::max<std::int64_t>(0, stream.frames - start_), frames_.value_or(INT64_MAX));
    return once_;
  }

  void read_pipe(ByteStream& pipe, const CpuBlock& block) const {
    const bool first = pipe.frames_given() == 0;
    const bool ended = pipe.read(recording_.file, block);
    const std::string_view head(static_cast<const char*>(block.output().data),
                                pipe.frames_given() * block.output().frame_bytes);
    if (first && !format_ && recording_.stream.frames < 0) {
      if (head.starts_with(npy_magic)) fail(recording_.file.name(), " holds .npy; set format: npy");
      refuse_other_formats(recording_.file, head, extension_of(path_));
    }
    if (!ended || block.last()) return;
    if (pipe.is_skipping()) fail(recording_.file.name(), " ended before start and offset were reached");
    missing_counter_.add(std::max<std::int64_t>(0, once_ - pipe.frames_given()));
  }

  std::string path_;
  std::optional<std::string> format_;
  SourceParams params_;
  std::int64_t offset_ = 0;
  std::int64_t start_ = 0;
  std::optional<std::int64_t> frames_;
  std::int64_t repeat_ = 1;
  bool iq_ = false;

  Recording recording_;
  Dtype stored_;
  std::int64_t skip_ = 0;  ///< Bytes, for offset and start.
  std::int64_t once_ = 0;  ///< Frames in one playing.
  std::int64_t leftover_ = 0;
  std::int64_t missing_ = 0;
  Counter missing_counter_;
  std::optional<ByteStream> pipe_;
};

}  // namespace

MILLRACE_STAGE("file_source", FileSource)

}  // namespace millrace
