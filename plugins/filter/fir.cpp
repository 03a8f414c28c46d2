#include "filter/fir.hpp"

#include <bit>
#include <numbers>
#include <numeric>

#include "lib/dsp/tuning.hpp"

namespace millrace {
namespace {

using std::numbers::pi;

constexpr std::int64_t max_taps = 1 << 24;
// FFT convolution wins above this many multiplications for each sample that it would transform.
constexpr std::int64_t fft_threshold = 64;

/// A radix-2 transform in double precision, so that the filter's spectrum adds no error of its own.
void transform_in_place(std::vector<std::complex<double>>& values) {
  const std::size_t size = values.size();
  std::vector<std::complex<double>> next(size);
  for (std::size_t length = 1; length < size; length *= 2) {
    const std::size_t stride = size / length / 2;
    for (std::size_t k = 0; k < length; ++k) {
      const std::complex<double> twiddle = std::polar(1.0, -pi * static_cast<double>(k) / static_cast<double>(length));
      for (std::size_t i = 0; i < stride; ++i) {
        const std::complex<double> even = values[2 * k * stride + i];
        const std::complex<double> odd = twiddle * values[(2 * k + 1) * stride + i];
        next[k * stride + i] = even + odd;
        next[(k + length) * stride + i] = even - odd;
      }
    }
    values.swap(next);
  }
}

}  // namespace

void Fir::describe(Description& stage) {
  stage.replayable().elementwise().help(
      "Filters each element over time, and resamples by up / down. n frames give the first ceil(n * up / down) values "
      "of scipy.signal.upfirdn(taps, x, up, down), so the filter's delay stays in the result. Long filters use FFT "
      "convolution, and sum directly where that would be less exact, as beside a NaN or a much louder stretch.");
  stage.param("taps", taps_given_, "A list of real or complex numbers, or a .npy or text file.");
  stage
      .param("lowpass", lowpass_,
             "In place of taps, the -6 dB frequency of a Hamming low-pass: up * scipy.signal.firwin(length, lowpass, "
             "fs=rate * up).")
      .unit("Hz");
  stage
      .param("length", length_,
             "Taps of the low-pass; if not given, the odd number nearest above 8 * rate * up / lowpass.")
      .range(1, max_taps);
  stage.param("up", filter_.up, "Interpolation factor.").range(1, 1e6);
  stage.param("down", filter_.down, "Decimation factor.").range(1, 1e9);
}

void Fir::design_lowpass(double rate) {
  if (rate <= 0) throw ParamError("lowpass", "lowpass needs the stream's rate; give the source a sample_rate");
  const auto up = static_cast<double>(filter_.up);
  const double cutoff = lowpass_.value_or(0) / (rate * up);
  if (cutoff <= 0 || cutoff >= 0.5)
    throw ParamError("lowpass", "lowpass must lie between 0 and ", rate * up / 2, " Hz");
  if (!length_ && 8 / cutoff >= max_taps)
    throw ParamError("lowpass", "so narrow a filter needs too many taps; decimate in two stages");
  const std::int64_t length = length_ ? *length_ : std::llround(std::ceil(8 / cutoff - 1e-9)) | 1;
  double sum = 0;
  for (std::int64_t i = 0; i < length; ++i) {
    const double from_middle = static_cast<double>(i) - static_cast<double>(length - 1) / 2;
    const double angle = 2 * pi * cutoff * from_middle;
    const double tap = angle == 0
                           ? 1
                           : std::sin(angle) / angle *
                                 (0.54 + 0.46 * std::cos(2 * pi * from_middle / static_cast<double>(length - 1)));
    taps_.values.emplace_back(tap);
    sum += tap;
  }
  for (std::complex<double>& tap : taps_.values) tap *= up / sum;
}

/// A band that is not centred on 0 Hz becomes the one of the new width that lies round the filter's pass band.
double Fir::band_offset_after(const Stream& in) const {
  if (in.band_offset == 0 || filter_.up == filter_.down) return in.band_offset;
  // From here on, frequencies are shares of the input's rate. The pass band lies round the centre of the taps' energy.
  const auto up = static_cast<double>(filter_.up);
  const double width = up / static_cast<double>(filter_.down);
  std::complex<double> turn;
  for (std::size_t i = 1; i < taps_.values.size(); ++i) turn += taps_.values[i] * std::conj(taps_.values[i - 1]);
  const double from_middle = std::remainder(std::arg(turn) / (2 * pi) * up - in.band_offset, up);
  const double reach = lowpass_ ? *lowpass_ / in.frame_rate : 0;
  if (std::abs(from_middle) >= 0.5 - 1e-9 || (reach < 0.5 && std::abs(from_middle) + reach > 0.5 + 1e-9)) {
    const double rate = in.frame_rate > 0 ? in.frame_rate : 1;
    fail("the stream's band runs from ", in_hertz((in.band_offset - 0.5) * rate), " to ",
         in_hertz((in.band_offset + 0.5) * rate),
         ", so this filter would join its two ends; first bring the part that you want to 0 Hz, as with {type: mix, "
         "frequency: ",
         in_hertz(-in.band_offset * rate), "}");
  }
  const double room = std::max(0.0, (1 - width) / 2);
  const double offset = (in.band_offset + std::clamp(from_middle, -room, room)) / width;
  return std::abs(offset) < 1e-9 ? 0 : offset;
}

void Fir::lay_out(Setup& setup) {
  if (taps_given_.is_number())
    taps_given_.reject(
        "expected the taps themselves, as a list or a file; for a number of taps, use lowpass with length");
  if (lowpass_.has_value() == static_cast<bool>(taps_given_)) fail("fir needs either 'taps' or 'lowpass'");
  if (length_ && !lowpass_) throw ParamError("length", "length goes with lowpass, not with taps");
  if (lowpass_) {
    design_lowpass(setup.input().frame_rate);
  } else {
    taps_ = load_vector(taps_given_, setup);
  }
  const std::int64_t taps = std::ssize(taps_.values);
  if (taps > max_taps) taps_given_.reject("there are ", taps, "; the limit is ", max_taps);
  const Dtype floating = setup.input().dtype.floating();
  Stream stream = setup.input_as(taps_.is_complex ? floating.complex() : floating);
  stream.band_offset = band_offset_after(stream);
  dtype_ = stream.dtype;
  filter_.elements = stream.elements();
  filter_.span = (taps + filter_.up - 1) / filter_.up;
  if (filter_.span / filter_.down > fft_threshold) {
    const auto points = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(3 * taps)));
    long_filter_ = {filter_, points, points - taps + 1};
  }
  const std::int64_t common = std::gcd(filter_.up, filter_.down);
  const std::int64_t consume = filter_.down / common;
  produce_ = filter_.up / common;
  setup.steps(consume, produce_).window(filter_.span - 1 + consume, filter_.span - 1).tail(Tail::trim).output(stream);
}

void Fir::choose_method(const Start& start) {
  if (!uses_fft()) return;
  // A block of few frames, as wide ones make, would pay for a whole segment all the same.
  const std::int64_t frames = start.max_steps() * produce_;
  if (frames * filter_.span < fft_threshold / 2 * long_filter_.segments(frames) * long_filter_.points)
    long_filter_ = {};
}

std::vector<std::complex<double>> Fir::bank() const {
  std::vector<std::complex<double>> bank(filter_.up * filter_.span);
  for (std::int64_t i = 0; i < std::ssize(taps_.values); ++i)
    bank[(i % filter_.up + 1) * filter_.span - 1 - i / filter_.up] = taps_.values[i];
  return bank;
}

TapProfile Fir::upload_profile(Start& start) const {
  TapProfile profile;
  profile.chunk_bits = std::max(4, static_cast<int>(std::bit_width(static_cast<std::uint64_t>(filter_.span))) / 2);
  profile.is_complex = taps_.is_complex;
  profile.keeps_sign = !dtype_.is_complex();
  std::vector<double> energies(profile.chunks_in(filter_.span));
  for (std::int64_t i = 0; const std::complex<double> tap : taps_.values) {
    energies[(filter_.span - 1 - i++ / filter_.up) >> profile.chunk_bits] += std::norm(tap);
    profile.largest_gain += std::abs(tap);
    profile.keeps_sign &= tap.real() >= 0;
  }
  const double energy = std::reduce(energies.begin(), energies.end());
  profile.noise_gain = std::sqrt(energy / static_cast<double>(filter_.up));
  std::vector<float> weights;
  weights.reserve(energies.size());
  for (const double each : energies) weights.push_back(energy > 0 ? static_cast<float>(each / energy) : 1);
  profile.weights = start.upload(weights);
  return profile;
}

void Fir::start_fft(Start& start) {
  std::vector<std::complex<double>> spectrum = taps_.values;
  spectrum.resize(long_filter_.points);
  transform_in_place(spectrum);
  for (std::complex<double>& bin : spectrum) bin /= static_cast<double>(long_filter_.points);
  spectrum_ = upload_as(dtype_.complex(), spectrum, start);
  profile_ = upload_profile(start);
  max_chunks_ = profile_.chunks_in(start.max_frames()) * filter_.elements;
  with_float_type(dtype_, [&]<class T>(T) {
    for (int lane = 0; lane < start.lanes(); ++lane)
      chunks_.push_back(start.allocate<ChunkSummary<RealOf<T>>>(max_chunks_));
  });
}

}  // namespace millrace
