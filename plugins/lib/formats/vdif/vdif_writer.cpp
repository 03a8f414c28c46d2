#include "lib/formats/vdif/vdif_writer.hpp"

#include <cmath>

#include "lib/description/meta.hpp"
#include "lib/description/utc.hpp"
#include "lib/dsp/quantise.hpp"
#include "lib/formats/vdif/vdif_framing.hpp"
#include "lib/gaps/gap_marks.hpp"

namespace millrace {
namespace {

constexpr std::int64_t usual_vdif_file_payload = 8192;
/// To fit a stream's ends, packets may be this small, or smaller while they are few.
constexpr std::int64_t small_vdif_payload = 256;
constexpr std::int64_t few_vdif_packets = 1 << 16;
/// A jump in time is filled with invalid packets, up to these limits.
constexpr std::int64_t max_vdif_fill_bytes = 16 << 20;
constexpr std::int64_t max_vdif_fill_s = 5;

/// A count of frames since 1970.
using FrameNumber = __int128_t;

/// A time among VDIF's frames, of which one starts on each second.
struct VdifTime {
  VdifTime(std::int64_t ns, std::int64_t rate)
      : second(FrameNumber{ns / ns_per_second} * rate),
        frames(static_cast<long double>(ns % ns_per_second) * rate / ns_per_second),
        slack(2e-9L * rate) {}

  /// Whether it is that frame's time, but for the rounding of nanoseconds.
  bool is_at(FrameNumber frame) const { return std::abs(static_cast<long double>(frame - second) - frames) <= slack; }
  FrameNumber nearest(std::int64_t multiple = 1) const {
    return second + FrameNumber{std::llround(frames / multiple)} * multiple;
  }

  FrameNumber second;
  long double frames;
  long double slack;
};

void check_vdif_time(std::int64_t ns) {
  if (ns == 0) fail("VDIF needs the time; give the source a start_time");
  if (ns < vdif_epoch_start_ns(0)) fail("VDIF's times begin in 2000, and this is ", format_utc(ns));
}

/// The largest packets that the stream begins and ends with, or failing that begins with, so that none is padded.
std::int64_t choose_packet_frames(const VdifFraming& framing, const Stream& stream, const WriterParams& params) {
  std::vector<std::int64_t> counts = framing.possible_frames(params.payload_bytes, usual_vdif_file_payload);
  // Readers tell the threads apart by where the packets' number changes.
  if (counts.size() > 1) std::erase(counts, framing.rate);
  const VdifTime start(stream.start_ns, framing.rate);
  const auto fits_start = [&](std::int64_t count) {
    const bool is_worth_it = count * framing.values() * framing.stored.bits() / 8 >= small_vdif_payload ||
                             (stream.frames >= 0 && stream.frames / count <= few_vdif_packets);
    return is_worth_it && (start.nearest() % count == 0 || start.is_at(start.nearest(count)));
  };
  auto found =
      std::ranges::find_if(counts, [&](std::int64_t count) { return stream.frames % count == 0 && fits_start(count); });
  if (found == counts.end()) found = std::ranges::find_if(counts, fits_start);
  return found != counts.end() ? *found : counts[0];
}

Dtype choose_vdif_coding(const Stream& stream) {
  if (!stream.dtype.is_float() && stream.dtype.bits() > 8) {
    fail("VDIF is written with up to 8 bits, and these samples are ", stream.dtype,
         "; dtype: ", stream.dtype.is_complex() ? "cu8" : "u8",
         " keeps their high bits, and a convert stage in front can scale them");
  }
  const bool is_from_vdif =
      stream.dtype.is_float() && stream.value_unit == MR_UNIT_NONE && std::has_single_bit(stream.value_bits);
  return {(stream.dtype.code & MR_COMPLEX) | MR_UNSIGNED | (is_from_vdif ? stream.value_bits : 8)};
}

/// A few inputs become threads, so that one can be lost without the others.
Stream with_inputs_as_threads(Stream stream) {
  constexpr std::int64_t most = 64;
  if (stream.rank() == 1 && stream.axes[0].length <= most && stream.axis_name(0) != "frequency")
    stream.axes.emplace_back();
  return stream;
}

int vdif_station_of(const Meta& meta) {
  const std::string name = meta.value("telescope", "");
  if (name.size() == 2 && name[0] >= '0' && name[1] >= ' ') return name[0] << 8 | name[1];
  const Meta number = meta.contains("vdif") && meta["vdif"].contains("station") ? meta["vdif"]["station"] : Meta();
  return number.is_number_unsigned() && number <= 0xffff ? number.get<int>() : 0;
}

/// A record is the packets of all threads at one time.
class VdifWriter final : public RecordWriter {
 public:
  VdifWriter(Stream stream, const VdifFraming& framing)
      : stream_(std::move(stream)),
        framing_(framing),
        frame_codes_(framing.threads * framing.values()),
        codes_(framing.frames * frame_codes_),
        lost_(framing.threads) {}

  void start(Start& start) override {
    host_ = start;
    padded_ =
        start.counter("frames_padded", "frames of padding complete packets that the stream begins, ends or jumps in");
    filled_ = start.counter("frames_filled");
    invalid_ =
        start.counter("frames_invalid", "good frames share a packet with lost ones, so they are marked invalid too");
    if (stream_.dtype.is_float()) clipped_ = start.counter("clipped", clipped_warning);
  }

  std::int64_t stored_bytes(const Stream& /*contents*/) const override {
    return framing_.threads * framing_.packet_bytes();
  }
  std::int64_t frames_per_record() const override { return framing_.frames; }
  bool has_open_record() const override { return place() != 0; }

  bool needs_new_file(const Timebase& /*before*/, const Timebase& after) const override {
    return after.time_ns != 0 && has_jumped(after) && !can_fill_to(frame_at(after, after.position));
  }

  Encoded encode_records(const TimedFrames& run, std::int64_t in_file, std::int64_t most) override {
    records_.clear();
    const FrameNumber first = follow(run.timebase, run.position);
    if (!can_fill_to(first) && has_open_record()) return {close_record(), 0};
    if (!can_fill_to(first) || (in_file == 0 && !has_open_record()))
      begin_at(first, run.timebase.time_ns_of(run.position));
    const std::int64_t count = std::ssize(run.frames) / stream_.frame_bytes();
    const std::size_t most_bytes = most * stored_bytes(stream_);
    auto marks = run.marks;
    std::int64_t taken = 0;
    while (taken < count && records_.size() < most_bytes) {
      const std::int64_t room = framing_.frames - place();
      if (next_ < first) {
        pad(static_cast<std::int64_t>(std::min<FrameNumber>(room, first - next_)));
        continue;
      }
      const std::int64_t frames = std::min(room, count - taken);
      note_losses(marks, run.position + taken, frames);
      take(&run.frames[taken * stream_.frame_bytes()], frames);
      taken += frames;
    }
    return {records_, taken};
  }

  std::string_view close_record() override {
    records_.clear();
    pad(framing_.frames - place());
    return records_;
  }

 private:
  /// Of the next frame in its packet.
  std::int64_t place() const { return static_cast<std::int64_t>(next_ % framing_.frames); }

  bool has_jumped(const Timebase& timebase) const {
    return !followed_ || timebase.continuous_from != followed_->continuous_from ||
           timebase.skipped != followed_->skipped;
  }

  /// Above 250 MHz a time in nanoseconds leaves the frame open, and the length of the jump or a packet's start settles
  /// it.
  FrameNumber frame_at(const Timebase& timebase, std::int64_t position) const {
    const VdifTime time(timebase.time_ns_of(position), framing_.rate);
    const FrameNumber likely = followed_ ? origin_ + position + std::llround(timebase.skipped - followed_->skipped)
                                         : time.nearest(framing_.frames);
    return time.is_at(likely) ? likely : time.nearest();
  }

  bool can_fill_to(FrameNumber frame) const {
    const FrameNumber ahead = frame - next_;
    return ahead >= 0 && ahead <= FrameNumber{max_vdif_fill_s} * framing_.rate &&
           ahead / framing_.frames * stored_bytes(stream_) <= max_vdif_fill_bytes;
  }

  /// Returns the number of the frame at `position`.
  FrameNumber follow(const Timebase& timebase, std::int64_t position) {
    if (timebase.frame_rate != stream_.frame_rate)
      fail("the rate changes to ", timebase.frame_rate, " Hz at frame ", position, ", which VDIF cannot say");
    if (has_jumped(timebase)) {
      const std::int64_t ns = timebase.time_ns_of(position);
      check_vdif_time(ns);
      origin_ = frame_at(timebase, position) - position;
      followed_ = timebase;
      if (!VdifTime(ns, framing_.rate).is_at(origin_ + position) && !std::exchange(has_moved_time_, true)) {
        host_.warn(text("VDIF's frames lie a whole number of frames into a second, so the time ", format_utc(ns),
                        " is moved to the nearest"));
      }
    }
    return origin_ + position;
  }

  void begin_at(FrameNumber frame, std::int64_t ns) {
    next_ = frame - frame % framing_.frames;
    epoch_ = std::min(epoch_, vdif_epoch_of(ns));
    epoch_start_ = FrameNumber{vdif_epoch_start_ns(epoch_) / ns_per_second} * framing_.rate;
  }

  /// Counts the frames that each thread has lost of these, and drops the marks that end before them.
  void note_losses(std::span<const mr_mark* const>& marks, std::int64_t position, std::int64_t frames) {
    while (!marks.empty() && (!is_filled_gap(marks[0]) || marks[0]->position + marks[0]->frames <= position))
      marks = marks.subspan(1);
    for (const mr_mark* mark : marks) {
      if (mark->position >= position + frames) break;
      const std::int64_t overlap =
          std::min(mark->position + mark->frames, position + frames) - std::max(mark->position, position);
      if (!is_filled_gap(mark) || overlap <= 0) continue;
      const Shape shape = stream_.shape();
      const Shares shares = Shares::of(*mark, shape).widened(shape, framing_.threads > 1 ? 1 : 0);
      const std::size_t each = shares.values.size() / lost_.size();
      for (std::size_t thread = 0; thread < lost_.size(); ++thread) {
        if (std::ranges::min(std::span(shares.values).subspan(thread * each, each)) == 0) lost_[thread] += overlap;
      }
    }
  }

  void take(const char* from, std::int64_t frames) {
    std::uint8_t* const to = &codes_[place() * frame_codes_];
    const auto count = static_cast<std::size_t>(frames * frame_codes_);
    const int bits = framing_.stored.bits();
    if (stream_.dtype.is_float()) {
      clipped_.add(quantise_for_vdif({reinterpret_cast<const float*>(from), count}, bits, to));
    } else {
      const int sign = stream_.dtype.is_unsigned() ? 0 : 0x80;
      std::transform(from, from + count, to,
                     [=](char value) { return (static_cast<std::uint8_t>(value) ^ sign) >> (8 - bits); });
    }
    samples_ += frames;
    advance(frames);
  }

  /// With the code that is nearest to zero.
  void pad(std::int64_t frames) {
    std::fill_n(&codes_[place() * frame_codes_], frames * frame_codes_, 1 << (framing_.stored.bits() - 1));
    advance(frames);
  }

  void advance(std::int64_t frames) {
    next_ += frames;
    if (has_open_record()) return;
    const auto slot = static_cast<std::int64_t>((next_ - epoch_start_) / framing_.frames - 1);
    std::int64_t spoiled = 0;
    for (std::int64_t thread = 0; thread < framing_.threads; ++thread) {
      const std::int64_t lost = std::exchange(lost_[thread], 0);
      if (lost > 0) spoiled = std::max(spoiled, samples_ - lost);
      const std::size_t at = records_.size();
      records_.resize(at + framing_.packet_bytes());
      framing_.write_packet(&records_[at], codes_.data(), epoch_, slot, thread, lost > 0 || samples_ == 0);
    }
    invalid_.add(spoiled);
    (samples_ > 0 ? padded_ : filled_).add(framing_.frames - samples_);
    samples_ = 0;
  }

  Stream stream_;
  VdifFraming framing_;
  std::int64_t frame_codes_;
  std::vector<std::uint8_t> codes_;  ///< Of the open record, like the next two.
  std::vector<std::int64_t> lost_;   ///< Frames, for each thread.
  std::int64_t samples_ = 0;         ///< Frames that are no padding.
  std::optional<Timebase> followed_;
  FrameNumber origin_ = 0;  ///< With `followed_`, the number of a frame less its position.
  FrameNumber next_ = 0;
  int epoch_ = INT32_MAX;
  FrameNumber epoch_start_ = 0;
  bool has_moved_time_ = false;
  std::string records_;
  Host host_;
  Counter padded_;
  Counter filled_;
  Counter invalid_;
  Counter clipped_;
};

}  // namespace

std::unique_ptr<FormatWriter> vdif_writer(Setup& setup, const WriterParams& params) {
  Stream stream = setup.input();
  VdifFraming framing(with_inputs_as_threads(stream), params.dtype ? *params.dtype : choose_vdif_coding(stream));
  if (stream.start_ns != 0 || !stream.is_live) check_vdif_time(stream.start_ns);
  framing.frames = choose_packet_frames(framing, stream, params);
  framing.station = vdif_station_of(meta_of(stream));
  if (stream.dtype.is_float() || stream.dtype.bits() > 8) {
    const Dtype real = stream.dtype.is_float() ? dtype_of<float>() : dtype_of<std::int8_t>();
    stream = setup.input_as(stream.dtype.is_complex() ? real.complex() : real);
  }
  if (stream.dtype.is_float() && !params.dtype && framing.stored.bits() == 8)
    setup.info("values are rounded to VDIF's 8 bits, which span -3.59 to 3.59 in steps of 1 / 35.5");
  if (stream.sideband == MR_LOWER_SIDEBAND || stream.band_offset != 0)
    setup.warn(
        "VDIF cannot state a lower sideband or a band that is off centre, so its readers must be told; PSRDADA can");
  if (!framing.states_rate())
    setup.info(
        "VDIF's headers have no room for this rate, so a reader must be given it if a file is under two seconds");
  return std::make_unique<VdifWriter>(std::move(stream), framing);
}

}  // namespace millrace
