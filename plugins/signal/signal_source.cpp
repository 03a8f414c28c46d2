#include <array>
#include <map>
#include <millrace/stage.hpp>

#include "lib/dsp/phase.hpp"
#include "lib/dsp/tuning.hpp"
#include "lib/io/source_params.hpp"

namespace millrace {
namespace {

using Sample = Complex<double>;

// A tone's phase is worked out afresh at multiples of this, and comes from a table in between.
constexpr std::int64_t table_length = 256;

Sample polar(double amplitude, double radians) {
  return {amplitude * std::cos(radians), amplitude * std::sin(radians)};
}

struct Tone {
  Phase phase;
  double amplitude = 1;
  // In radians: of the first element of a frame, and from each to the next.
  double offset = 0;
  double offset_step = 0;
  std::vector<Sample> by_frame;
  std::vector<Sample> by_element;
  // In frames. A period of 0 means one pulse.
  double delay = 0;
  double width = INFINITY;
  double period = 0;

  bool is_on(std::int64_t frame) const {
    // A frame that falls on an edge is inside at the start and outside at the end, despite rounding.
    const double since = static_cast<double>(frame) - delay + 1e-6;
    return since >= 0 && (period > 0 ? std::fmod(since, period) : since) < width;
  }
};

/// A bijective scramble, which makes a counter look random.
std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

/// Two independent values of unit variance, which depend only on `key` and `index`.
Sample gaussian(std::uint64_t key, std::uint64_t index) {
  const std::uint64_t bits = scramble(key + index * 0x9e3779b97f4a7c15U);
  const float radius = std::sqrt(-2 * std::log((static_cast<float>(bits >> 24U) + 0.5F) * 0x1p-40F));
  const float angle = static_cast<float>(bits & 0xffffffU) * (2 * std::numbers::pi_v<float> * 0x1p-24F);
  return {radius * std::cos(angle), radius * std::sin(angle)};
}

class SignalSource {
 public:
  void describe(Description& stage) {
    stage.source().stateless().help(
        "Generates tones and noise. Integer types span [-1, 1), and real types get the real part.");
    params_.describe(stage, "Type of the samples; cf32 if not given.");
    stage.param("tones", tones_given_,
                "A list of frequencies, as offsets from the centre, or of maps with frequency (0), amplitude (1), "
                "phase (0) and phase_step (0). "
                "Phases are in "
                "degrees, and phase_step is added from each element of a frame to the next. With delay, width and "
                "period, a tone is "
                "on from delay for width, in each period. Without sample_rate, a frame counts as a second.");
    stage.param("noise", noise_, "RMS of added Gaussian noise; 0 if not given, or 0.1 if there are no tones either.")
        .range(0);
    stage.param("seed", seed_, "The same seed gives the same noise.");
    stage.param("frames", frames_, "How many frames to give; endless if not given.").range(0);
  }

  void configure(Setup& setup) {
    stream_ = params_.stream();
    stream_.dtype = params_.dtype.value_or(dtype_of<std::complex<float>>());
    stream_.frames = frames_.value_or(MR_UNKNOWN);
    if (tones_given_) {
      for (const Value& tone : tones_given_.is_list() ? tones_given_.items() : std::vector{tones_given_})
        add_tone(tone, setup);
    }
    if (seed_ != 0 && tones_given_ && !noise_)
      throw ParamError("seed", "seed has no effect, since there is no noise; give noise, or leave seed out");
    deviation_ = noise_.value_or(tones_given_ ? 0 : 0.1) / std::sqrt(stream_.dtype.components());
    setup.output(stream_);
  }

  void start(Start& start) {
    if (!stream_.dtype.is_float()) clipped_ = start.counter("clipped", clipped_warning);
    for (Tone& tone : tones_) {
      for (std::int64_t i = 0; i < table_length; ++i) tone.by_frame.push_back(tone.phase.phasor<double>(i));
      for (std::int64_t i = 0, count = stream_.elements(); i < count; ++i)
        tone.by_element.push_back(polar(tone.amplitude, tone.offset + static_cast<double>(i) * tone.offset_step));
    }
  }

  void process(CpuBlock block) const {
    with_component_type(stream_.dtype, [&]<class T>(T) { generate(block.out<T>().data(), block.output()); });
  }

 private:
  void add_tone(const Value& given, const Host& host) {
    const double rate = stream_.frame_rate > 0 ? stream_.frame_rate : 1;
    Tone& tone = tones_.emplace_back();
    double frequency = given.is_map() ? 0 : given.real("Hz");
    const std::map<std::string, double*> times{
        {"delay", &tone.delay}, {"width", &tone.width}, {"period", &tone.period}};
    for (const Value& item : given.items()) {
      const std::string key = item.key();
      if (key == "frequency") {
        frequency = item.real("Hz");
      } else if (key == "amplitude") {
        tone.amplitude = item.real();
      } else if (key == "phase" || key == "phase_step") {
        (key == "phase" ? tone.offset : tone.offset_step) = item.real() * std::numbers::pi / 180;
      } else if (times.contains(key)) {
        if (item.real("s") < 0) item.reject(key, " cannot be negative");
        *times.at(key) = item.real("s") * rate;
      } else {
        item.reject("unknown key '", key,
                    "'; expected frequency, amplitude, phase, phase_step, delay, width or period");
      }
    }
    if (stream_.frame_rate == 0 && std::abs(frequency) >= 1)
      given.reject("a tone at ", frequency, " Hz needs a sample_rate");
    if (std::abs(frequency) > rate / 2 && is_tuned(stream_) && stream_.frame_rate > 0) {
      const double wanted = offset_of(stream_, frequency);
      given.reject("a tone at ", in_hertz(frequency),
                   " is beyond half the sample rate; its frequency is an offset from the centre at ",
                   in_hertz(stream_.center_frequency),
                   covers(stream_, frequency) ? text(", so give ", in_hertz(wanted)) : "");
    }
    if (std::abs(frequency) > rate / 2)
      host.warn(text("the tone at ", frequency, " is beyond half the sample rate, and will alias"));
    if (tone.period > 0 && std::isinf(tone.width))
      given.reject("period has no effect without width, which says how long the tone is on");
    if (tone.offset_step != 0 && stream_.elements() == 1)
      given.reject("phase_step has no effect on frames of one element; give channels or shape");
    tone.phase = Phase(frequency, rate);
  }

  template <class T>
  void generate(T* out, const mr_port& port) const {
    const std::int64_t elements = stream_.elements();
    const int components = stream_.dtype.components();
    const double scale = full_scale(stream_.dtype);
    const double middle = mid_scale(stream_.dtype);
    const std::uint64_t key = scramble(seed_);
    std::int64_t clipped = 0;
    std::array<Sample, table_length> sums{};
    for (std::int64_t first = port.position, end = first + port.frames; first < end;) {
      const std::int64_t skip = first % table_length;
      const std::int64_t count = std::min(table_length - skip, end - first);
      for (std::int64_t element = 0; element < elements; ++element) {
        for (std::int64_t i = 0; i < count; ++i) {
          sums[i] = deviation_ > 0
                        ? gaussian(key, static_cast<std::uint64_t>(first + i) * elements + element) * deviation_
                        : Sample{};
        }
        for (const Tone& tone : tones_) {
          const Sample base = tone.phase.phasor<double>(first - skip) * tone.by_element[element];
          for (std::int64_t i = 0; i < count; ++i) {
            if (tone.is_on(first + i)) sums[i] = sums[i] + base * tone.by_frame[skip + i];
          }
        }
        for (std::int64_t i = 0; i < count; ++i) {
          T* to = out + (i * elements + element) * components;
          to[0] = quantise<T>(sums[i].re * scale + middle, clipped);
          if (components == 2) to[1] = quantise<T>(sums[i].im * scale + middle, clipped);
        }
      }
      out += count * elements * components;
      first += count;
    }
    if (clipped > 0) clipped_.add(clipped);
  }

  SourceParams params_;
  Value tones_given_;
  std::optional<double> noise_;
  std::int64_t seed_ = 0;
  std::optional<std::int64_t> frames_;

  Stream stream_;
  std::vector<Tone> tones_;
  double deviation_ = 0;  ///< Of each component.
  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("signal_source", SignalSource)

}  // namespace millrace
