#include "lib/formats/hdf5/uvh5_writer.hpp"

#include <complex>

#include "lib/description/stage_meta.hpp"
#include "lib/formats/hdf5/hdf5_record_file.hpp"
#include "lib/formats/hdf5/uvh5_header.hpp"
#include "lib/formats/hdf5/uvh5_sky.hpp"
#include "lib/gaps/gap_marks.hpp"

namespace millrace {
namespace uvh5 {
namespace {

/// A Julian Date in a double steps by 40 microseconds, and each integration needs a time of its own.
constexpr double max_integration_rate = 10'000;
/// Below this, the stream is one mean of all frames, whose length nothing has told.
constexpr double min_integration_rate = 1e-7;
constexpr std::int64_t max_integrations = std::int64_t{1} << 30;

/// The datasets that have a row for each baseline at each time, in the order of growing_datasets.
enum Column : std::uint8_t {
  visdata,
  nsamples,
  flags,
  ant_1,
  ant_2,
  times,
  lengths,
  uvw,
  center_id,
  app_ra,
  app_dec,
  frame_pa
};

std::vector<hdf5::RecordFile::Dataset> growing_datasets(const VisibilityOrder& order, Dtype dtype, bool is_phased) {
  const Shape rows{std::ssize(order.first_antennas)};
  const Shape cube{rows[0], std::ssize(order.channels), std::ssize(order.polarizations)};
  constexpr Dtype real = dtype_of<double>();
  constexpr Dtype integer = dtype_of<std::int32_t>();
  std::vector<hdf5::RecordFile::Dataset> all{{"Data/visdata", dtype, cube},
                                             {"Data/nsamples", dtype_of<float>(), cube},
                                             {"Data/flags", dtype_of<std::uint8_t>(), cube},
                                             {"Header/ant_1_array", integer, rows},
                                             {"Header/ant_2_array", integer, rows},
                                             {"Header/time_array", real, rows},
                                             {"Header/integration_time", real, rows},
                                             {"Header/uvw_array", real, {rows[0], 3}},
                                             {"Header/phase_center_id_array", integer, rows},
                                             {"Header/phase_center_app_ra", real, rows},
                                             {"Header/phase_center_app_dec", real, rows},
                                             {"Header/phase_center_frame_pa", real, rows}};
  if (!is_phased) all.resize(center_id);
  return all;
}

/// Throws unless integrations of this timebase can be described. A live source may find out what is unknown at first.
void check_timebase(const Timebase& timebase, double lowest_offset_hz, bool may_find_out) {
  if (timebase.frame_rate == 0 && !may_find_out)
    fail(
        "UVH5 needs the length of an integration; give the source a sample_rate, and correlate a count other than all");
  if (timebase.frame_rate != 0 && timebase.frame_rate < min_integration_rate)
    fail("UVH5 needs the length of an integration; give correlate a count other than all");
  if (timebase.frame_rate > max_integration_rate) {
    fail("UVH5's times cannot tell integrations of ", 1 / timebase.frame_rate, " s apart; the shortest is ",
         1 / max_integration_rate, " s, so give correlate a larger count");
  }
  if (timebase.time_ns == 0 && !may_find_out) fail("UVH5 needs the time; give the source a start_time");
  const double lowest = timebase.center_frequency + lowest_offset_hz;
  if (lowest < 0 && (timebase.center_frequency != 0 || !may_find_out))
    fail("UVH5 needs true frequencies, and the lowest is ", lowest, " Hz; give the source a center_frequency");
}

class Writer final : public RecordWriter {
 public:
  Writer(Stream stream, Array array, VisibilityOrder order)
      : stream_(std::move(stream)),
        array_(std::move(array)),
        order_(std::move(order)),
        baselines_(order_.first_antennas.size()),
        file_(growing_datasets(order_, stream_.dtype, array_.phase_center.has_value()),
              {{"Header/Ntimes", 1}, {"Header/Nblts", std::ssize(order_.first_antennas)}},
              stream_.frames < 0 ? max_integrations : std::min(stream_.frames, max_integrations)) {}

  std::string header(const Stream& contents) const override {
    return file_for(contents).header(std::max<std::int64_t>(contents.frames, 0));
  }
  std::string counted_part(const Stream& contents) const override {
    return file_for(contents).header_start(contents.frames);
  }
  bool needs_count() const override { return true; }
  std::int64_t stored_bytes(const Stream& /*contents*/) const override { return file_.record_bytes(); }

  /// Each integration has its own time, but no time may come twice.
  bool needs_new_file(const Timebase& before, const Timebase& after) const override {
    return has_new_rate(before, after) || has_new_center(before, after) || after.skipped < skipped_ - 0.5;
  }

  Encoded encode_records(const TimedFrames& run, std::int64_t in_file, std::int64_t most) override {
    check_timebase(run.timebase, order_.channels[0].offset_hz * stretch_at(run.timebase.frame_rate), false);
    skipped_ = run.timebase.skipped;
    const std::int64_t frames = std::min(most, std::ssize(run.frames) / stream_.frame_bytes());
    records_.resize(frames * file_.record_bytes());
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      record_ = &records_[frame * file_.record_bytes()];
      const char* const products = &run.frames[frame * stream_.frame_bytes()];
      const Shares shares = shares_at(run.marks, run.position + frame);
      stream_.dtype.bits() == 32 ? write_visibilities<float>(products, shares)
                                 : write_visibilities<double>(products, shares);
      write_rows(run.timebase, run.position + frame);
      file_.write_indexes(record_, in_file + frame);
    }
    return {records_, frames};
  }

 private:
  double stretch_at(double rate) const { return stream_.frame_rate > 0 && rate > 0 ? rate / stream_.frame_rate : 1; }

  const hdf5::RecordFile& file_for(const Stream& contents) const {
    const std::pair tuning(contents.center_frequency, stretch_at(contents.frame_rate));
    if (tuning != described_) {
      file_.describe([&](hid_t file) { add_constants(file, contents, array_, order_, tuning.second); });
      described_ = tuning;
    }
    return file_;
  }

  Shares shares_at(std::span<const mr_mark* const> marks, std::int64_t position) const {
    for (const mr_mark* mark : marks) {
      if (is_filled_gap(mark) && position >= mark->position && position - mark->position < mark->frames)
        return Shares::of(*mark, stream_.shape());
    }
    return {0, {1}};
  }

  template <class T>
  T* column(Column which) const {
    return reinterpret_cast<T*>(record_ + file_.chunk_offset(which));
  }

  template <class T>
  void write_visibilities(const char* frame, const Shares& shares) const {
    const auto* const in = reinterpret_cast<const std::complex<T>*>(frame);
    auto* value = column<std::complex<T>>(visdata);
    auto* weight = column<float>(nsamples);
    auto* flag = column<std::uint8_t>(flags);
    // A product and a channel lie along different axes, so their places among the shares add up, as their elements do.
    const Shape shape = stream_.shape();
    const auto share_index = [&](std::int64_t element) { return Shares::narrowed(shape, ~0U, element, shares.axes); };
    std::vector<std::int64_t> channel_shares(order_.channels.size());
    std::ranges::transform(order_.channels, channel_shares.begin(), share_index, &VisibilityOrder::Channel::element);
    const std::size_t polarizations = order_.polarizations.size();
    for (std::size_t index = 0; index < order_.products.size(); ++index) {
      const auto [element, sign] = order_.products[index];
      const float* const product_shares = &shares.values[share_index(element)];
      std::size_t to = index / polarizations * order_.channels.size() * polarizations + index % polarizations;
      for (std::size_t channel = 0; channel < order_.channels.size(); ++channel, to += polarizations) {
        const float share = product_shares[channel_shares[channel]];
        std::complex<T> product = in[element + order_.channels[channel].element];
        const bool is_good = share > 0 && std::isfinite(product.real()) && std::isfinite(product.imag());
        if (!shares.is_restored && share < 1 && is_good) product /= share;
        value[to] = is_good ? std::complex<T>(product.real(), sign * product.imag()) : std::complex<T>();
        weight[to] = is_good ? share : 0;
        flag[to] = is_good ? 0 : 1;
      }
    }
  }

  void write_rows(const Timebase& timebase, std::int64_t position) const {
    constexpr long double julian_date_of_1970 = 2440587.5L;
    const std::int64_t middle_ns =
        timebase.time_ns_after(static_cast<long double>(position - timebase.position) + 0.5L);
    const auto fill = [&]<class T>(Column which, T value) { std::fill_n(column<T>(which), baselines_, value); };
    std::ranges::copy(order_.first_antennas, column<std::int32_t>(ant_1));
    std::ranges::copy(order_.second_antennas, column<std::int32_t>(ant_2));
    fill(times, static_cast<double>(julian_date_of_1970 + middle_ns / 86400e9L));
    fill(lengths, 1 / timebase.frame_rate);
    std::vector<Vector> positions(array_.antennas.size());
    std::ranges::transform(array_.antennas, positions.begin(), &Antenna::position);
    if (array_.phase_center) {
      const View view(*array_.phase_center, middle_ns);
      fill(center_id, std::int32_t{0});
      fill(app_ra, view.apparent_ra);
      fill(app_dec, view.apparent_dec);
      fill(frame_pa, view.north_angle);
      for (std::size_t i = 0; i < positions.size(); ++i)
        positions[i] = view.uvw(earth_fixed(array_, array_.antennas[i]));
    }
    for (std::size_t row = 0; row < baselines_; ++row)
      column<Vector>(uvw)[row] =
          difference(positions[order_.second_antennas[row]], positions[order_.first_antennas[row]]);
  }

  Stream stream_;
  Array array_;
  VisibilityOrder order_;
  std::size_t baselines_;
  mutable hdf5::RecordFile file_;
  mutable std::optional<std::pair<double, double>> described_;  ///< The centre and the stretch in its header.
  double skipped_ = 0;                                          ///< Of the latest frame's timebase.
  std::string records_;
  char* record_ = nullptr;  ///< The one that is being made.
};

}  // namespace
}  // namespace uvh5

std::unique_ptr<FormatWriter> uvh5_writer(Setup& setup) {
  Stream stream = setup.input_as(setup.input().dtype.floating());
  uvh5::Array array = uvh5::array_of(meta_of(stream));
  uvh5::VisibilityOrder order(stream, array);
  if (stream.is_center_relative && !stream.is_live)
    fail("UVH5 needs true frequencies; give the source a center_frequency");
  if (has_short_last(stream))
    fail("UVH5 needs the length of each integration, and tail: keep may make the last one short; leave that out");
  uvh5::check_timebase(Timebase(stream), order.channels[0].offset_hz, stream.is_live);
  auto writer = std::make_unique<uvh5::Writer>(stream, std::move(array), std::move(order));
  setup.allocates_on_host(writer->stored_bytes(stream));
  return writer;
}

}  // namespace millrace
