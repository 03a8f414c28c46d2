#include "lib/formats/dada/dada_writer.hpp"

#include <iomanip>
#include <numeric>

#include "lib/description/meta.hpp"
#include "lib/description/utc.hpp"
#include "lib/dsp/frequency_axis.hpp"
#include "lib/dsp/integer_scale.hpp"
#include "lib/formats/dada/dada_reader.hpp"

namespace millrace {
namespace {

constexpr std::size_t written_dada_header = 4096;
constexpr std::size_t max_dada_word = 80;

template <class... Parts>
std::string dada_line(const char* key, const Parts&... value) {
  return text(std::left, std::setw(13), key, std::setprecision(17), value..., "\n");
}

std::string with_zeros(std::int64_t number, int digits) { return text(std::setfill('0'), std::setw(digits), number); }

/// Readers take a value up to its first blank, and only in ASCII.
std::string dada_word(std::string words) {
  std::ranges::replace_if(words, [](char c) { return c <= ' ' || c > '~' || c == '#'; }, '_');
  return words.empty() ? "unset" : words.substr(0, max_dada_word);
}

std::string sexagesimal_text(double angle) {
  const std::int64_t micro = std::llround(std::abs(angle) * 3600e6);
  return text(angle < 0 ? "-" : "", with_zeros(micro / 3'600'000'000, 2), ":", with_zeros(micro / 60'000'000 % 60, 2),
              ":", with_zeros(micro / 1'000'000 % 60, 2), ".", with_zeros(micro % 1'000'000, 6));
}

std::string dada_lines_of_meta(const Meta& meta) {
  const std::string hardware = meta.value("hardware", "");
  std::string lines = dada_line("SOURCE", dada_word(meta.value("source", ""))) +
                      dada_line("TELESCOPE", dada_word(meta.value("telescope", ""))) +
                      dada_line("INSTRUMENT", dada_word(may_have_own_dada_order(hardware) ? "" : hardware));
  if (meta.contains("author")) lines += dada_line("OBSERVER", dada_word(meta["author"]));
  if (meta.contains("ra")) lines += dada_line("RA", sexagesimal_text(meta["ra"].get<double>() / 15));
  if (meta.contains("dec")) lines += dada_line("DEC", sexagesimal_text(meta["dec"]));
  return lines;
}

/// DSPSR goes by the whole second and the picoseconds, and baseband by the MJD.
std::string dada_lines_of_start(std::int64_t ns) {
  constexpr std::int64_t day_ns = 86'400 * ns_per_second;
  constexpr std::int64_t mjd_epoch_ns = -40587 * day_ns;
  std::string utc = format_utc(ns);
  std::ranges::replace(utc, 'T', '-');
  const std::size_t point = utc.find('.');
  const __int128_t since = __int128_t{ns} - mjd_epoch_ns;
  const auto fraction = static_cast<std::int64_t>(since % day_ns * 10'000'000'000'000'000 / day_ns);
  return dada_line("UTC_START", utc.substr(0, point)) +
         dada_line("PICOSECONDS", std::stoll(utc.substr(point + 1)) * 1000) +
         dada_line("MJD_START", static_cast<std::int64_t>(since / day_ns), ".", with_zeros(fraction, 16));
}

/// What a frame is in PSRDADA's terms.
struct DadaFrame {
  std::int64_t polarisations = 1;
  std::int64_t channels = 1;
  bool has_channels_first = false;
  bool is_detected = false;
  bool is_stokes = false;
  double middle = 0;  ///< Of the channels, from the centre frequency.
  double step = 0;    ///< 0 if unknown.

  const char* state(bool is_complex) const {
    if (!is_detected) return is_complex ? "Analytic" : "Nyquist";
    return is_stokes ? "Stokes" : polarisations == 2 ? "PPQQ" : polarisations == 4 ? "Coherence" : "Intensity";
  }
};

void take_dada_channels(const Axis& axis, DadaFrame& frame) {
  const double first = axis.values.empty() ? value_at(axis.scale, 0) : axis.values[0];
  if (axis.length == 1) {
    frame.middle += first;
    if (frame.channels == 1 && axis.values.empty()) frame.step = axis.scale.step;
    return;
  }
  if (frame.channels > 1) fail("PSRDADA has one axis of channels, and these frames have two; slice out one channel");
  if (!axis.values.empty()) fail("PSRDADA's channels are evenly spaced, and these are not");
  if (turns_of(axis.scale, 0) != turns_of(axis.scale, axis.length - 1))
    fail("PSRDADA's channels are in order of frequency; give the fft or pfb shift: true");
  frame.channels = axis.length;
  frame.step = axis.scale.step;
  frame.middle += first + frame.step * static_cast<double>(axis.length - 1) / 2;
}

DadaFrame dada_frame_of(const Stream& stream) {
  DadaFrame frame;
  std::vector<Axis> others;
  for (const Axis& axis : stream.axes) {
    if (has_frequency_values(axis)) {
      take_dada_channels(axis, frame);
    } else if (axis.length > 1) {
      frame.has_channels_first = frame.channels > 1;
      others.push_back(axis);
    }
  }
  if (others.size() > (frame.channels > 1 ? 1 : 2) || stream.elements() > max_channels)
    fail("PSRDADA's frames have polarisations and channels, and no more axes; these are ", to_string(stream.shape()));
  if (others.size() == 2) {
    frame.channels = others[1].length;
    frame.step = 0;
  }
  if (!others.empty()) frame.polarisations = others[0].length;
  frame.is_stokes = frame.polarisations == 4 && others[0].name == "stokes";
  // Real channels are voltages only if they are sampled at twice their width.
  const bool is_too_slow =
      frame.step != 0 && std::abs(stream.frame_rate - 2 * std::abs(frame.step)) > 0.01 * stream.frame_rate;
  frame.is_detected = !stream.dtype.is_complex() && (is_unscaled(stream) || is_too_slow || frame.is_stokes);
  return frame;
}

/// The sign of BW says both which way the channels run and which sideband voltages are.
void check_dada_band(const Stream& stream, const DadaFrame& frame, const Host& host) {
  if (frame.is_detected) return;
  if (stream.band_offset != 0 && stream.band_offset != 0.5)
    fail("PSRDADA cannot state a band that is this far off centre");
  if (frame.channels == 1) return;
  const bool is_lower = stream.sideband == MR_LOWER_SIDEBAND;
  if (frame.step == 0 && is_lower)
    host.warn("the channels' frequencies are not known, so the lower sideband is not stated");
  if (frame.step != 0 && (frame.step < 0) != is_lower) {
    fail("in PSRDADA, the channels of ", is_lower ? "a lower sideband fall" : "an upper sideband rise",
         "; turn them round with {type: slice, axis: frequency, step: -1}");
  }
}

/// The signed or floating type that holds each of the stream's values.
Dtype dada_type_for(const Stream& stream) {
  const Dtype dtype = stream.dtype;
  if (dtype.is_float()) return dtype;
  if (dtype.bits() == 64) fail("PSRDADA has no 64-bit integers; put a convert stage in front");
  const auto bits = static_cast<mr_dtype>(dtype.bits() * (dtype.is_unsigned() && is_unscaled(stream) ? 2 : 1));
  return {(dtype.code & MR_COMPLEX) | (bits <= 16 ? MR_SIGNED | bits : MR_FLOAT | (dtype.bits() == 16 ? 32U : 64U))};
}

class DadaWriter final : public FormatWriter {
 public:
  DadaWriter(const Stream& stream, const DadaFrame& frame) : frame_(frame), planned_rate_(stream.frame_rate) {}

  /// baseband refuses a FILE_SIZE that is not whole words, so the few bytes beyond those have a key of our own.
  std::string counted_part(const Stream& contents) const override {
    const bool is_open = contents.frames < 0 || contents.frames > open_dada_size / contents.frame_bytes();
    const std::int64_t bytes = is_open ? open_dada_size : contents.frames * contents.frame_bytes();
    const std::int64_t tail = is_open ? 0 : bytes % std::lcm<std::int64_t>(4, contents.frame_bytes());
    return dada_line("HEADER", "DADA") + dada_line("HDR_VERSION", "1.0") + dada_line("HDR_SIZE", written_dada_header) +
           dada_line("FILE_SIZE", std::setw(19), bytes - tail) + dada_line("TAIL_BYTES", std::setw(10), tail);
  }

  std::string header(const Stream& contents) const override {
    std::string lines =
        counted_part(contents) + dada_line("DADA_VERSION", "1.0") + time_lines(contents) + dada_line("OBS_OVERLAP", 0) +
        dada_line("TSAMP", 1e6 / contents.frame_rate) + dada_line("NBIT", contents.dtype.bits()) +
        dada_line("NDIM", contents.dtype.components()) + dada_line("NPOL", frame_.polarisations) +
        dada_line("NCHAN", frame_.channels) +
        dada_line("ORDER",
                  frame_.has_channels_first || frame_.channels == 1 || frame_.polarisations == 1 ? "TFP" : "TPF") +
        dada_line("RESOLUTION", contents.frame_bytes()) +
        dada_line("STATE", frame_.state(contents.dtype.is_complex())) + band_lines(contents) +
        dada_lines_of_meta(meta_of(contents));
    lines.resize(written_dada_header);
    return lines;
  }

  void note_first_frame(double index) override { first_index_ = index; }
  bool counts_at_end() const override { return true; }
  bool implies_times() const override { return true; }

 private:
  /// Files that lie a whole number of frames after the first are of one observation: they have its start, and an
  /// offset.
  std::string time_lines(const Stream& contents) const {
    if (contents.start_ns == 0) return dada_line("OBS_OFFSET", 0);
    const long double frames_per_ns = static_cast<long double>(contents.frame_rate) / ns_per_second;
    const long double frames = (static_cast<long double>(contents.start_ns) - start_ns_) * frames_per_ns;
    // Above 500 MHz a time in nanoseconds leaves the frame open, and the stream's own count settles it.
    const long double counted = std::round(first_index_ - start_index_);
    const long double whole = std::abs(frames - counted) <= frames_per_ns ? counted : std::round(frames);
    const bool follows = start_ns_ != 0 && whole > 0 && whole * contents.frame_bytes() < open_dada_size &&
                         std::abs(frames - whole) <= frames_per_ns;
    if (!follows) {
      start_ns_ = contents.start_ns;
      start_index_ = first_index_;
    }
    return dada_lines_of_start(start_ns_) +
           dada_line("OBS_OFFSET", follows ? std::llround(whole) * contents.frame_bytes() : 0);
  }

  /// FREQ is the middle of the band, and the centre frequency may be an edge of a channel.
  std::string band_lines(const Stream& contents) const {
    const double stretch = bin_stretch(planned_rate_, contents);
    const bool is_complex = contents.dtype.is_complex();
    const bool starts_at_edge = !frame_.is_detected && (!is_complex || contents.band_offset != 0);
    const bool has_width = frame_.channels > 1 ? frame_.step != 0 : !frame_.is_detected || frame_.step != 0;
    const double sign = contents.sideband == MR_LOWER_SIDEBAND && has_width ? -1 : 1;
    const double sampled = sign * contents.frame_rate / (is_complex ? 1 : 2);
    const double width =
        frame_.step != 0 && (frame_.channels > 1 || frame_.is_detected) ? frame_.step * stretch : sampled;
    const double middle =
        contents.center_frequency + frame_.middle * stretch + (starts_at_edge ? (is_complex ? sampled : width) / 2 : 0);
    return (contents.center_frequency != 0 ? dada_line("FREQ", middle / 1e6) : "") +
           (has_width ? dada_line("BW", width * static_cast<double>(frame_.channels) / 1e6) : "") +
           (is_complex ? dada_line("DSB", starts_at_edge ? 0 : 1) : "");
  }

  DadaFrame frame_;
  double planned_rate_;
  double first_index_ = 0;             ///< Of the open file.
  mutable std::int64_t start_ns_ = 0;  ///< Of the observation, like the next.
  mutable double start_index_ = 0;
};

}  // namespace

std::unique_ptr<FormatWriter> dada_writer(Setup& setup) {
  const Stream stream = setup.input();
  if (stream.frame_rate == 0) fail("PSRDADA needs a sample rate; give the source a sample_rate");
  const DadaFrame frame = dada_frame_of(stream);
  check_dada_band(stream, frame, setup);
  const Dtype stored = dada_type_for(stream);
  if (stored != stream.dtype)
    setup.info(text("PSRDADA's readers lack ", stream.dtype, ", so it is written as ", stored));
  if (stream.start_ns == 0 && !stream.is_live)
    setup.warn("the time is not known, and other programs need it; give the source a start_time");
  if (frame.has_channels_first)
    setup.info("frames are [channel, polarisation], as DSPSR takes them; baseband needs a transpose in front");
  return std::make_unique<DadaWriter>(setup.input_as(stored), frame);
}

}  // namespace millrace
