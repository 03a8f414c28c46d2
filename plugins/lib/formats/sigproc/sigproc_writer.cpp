#include "lib/formats/sigproc/sigproc_writer.hpp"

#include <millrace/stage/axis_label.hpp>

#include "lib/description/utc.hpp"
#include "lib/formats/sigproc/sigproc_channels.hpp"
#include "lib/formats/sigproc/sigproc_header.hpp"
#include "lib/formats/sigproc/sigproc_meta.hpp"

namespace millrace {
namespace {

/// A number that a header had is kept if the stream's differs from it only by rounding.
void set_number(Meta& keys, const char* key, double value) {
  if (!keys.contains(key) || std::abs(keys[key].get<double>() - value) > 1e-13 * std::abs(value)) keys[key] = value;
}

class SigprocWriter final : public FormatWriter {
 public:
  /// `keys` has all but the time, the rate and the frequencies, which each file has its own of.
  SigprocWriter(Meta keys, FilterbankChannels channels, const Stream& stream)
      : keys_(std::move(keys)),
        channels_(std::move(channels)),
        bytes_(stream.dtype.bytes()),
        planned_rate_(stream.frame_rate) {}

  std::string header(const Stream& contents) const override {
    const double stretch = bin_stretch(planned_rate_, contents);
    Meta keys = keys_;
    if (channels_.table.empty()) {
      set_number(keys, "fch1", (contents.center_frequency + channels_.bins.first * stretch) / 1e6);
      if (channels_.has_frequencies || !keys.contains("foff"))
        set_number(keys, "foff", channels_.bins.step * stretch / 1e6);
    }
    keys["tstart"] = contents.start_ns != 0 ? to_mjd(contents.start_ns) : 0;
    set_number(keys, "tsamp", 1 / contents.frame_rate);
    std::string header = sigproc_word("HEADER_START");
    for (const auto& [key, value] : keys.items()) header += sigproc_field(key, value).value_or("");
    return header + table(contents.center_frequency, stretch) + sigproc_word("HEADER_END");
  }

  bool implies_times() const override { return true; }

  std::string_view encode(std::string_view frames, std::int64_t /*position*/, const Timebase& /*timebase*/) override {
    if (channels_.bins.rotation == 0) return frames;
    ordered_.resize(frames.size());
    const std::int64_t row = channels_.row * bytes_;
    for (std::int64_t at = 0; at < std::ssize(frames); at += row) {
      const char* from = frames.data() + at;
      std::rotate_copy(from, from + channels_.bins.rotation * bytes_, from + row, ordered_.data() + at);
    }
    return ordered_;
  }

 private:
  std::string table(double center, double stretch) const {
    if (channels_.table.empty()) return {};
    std::string table = sigproc_word("FREQUENCY_START");
    for (const double offset : channels_.table)
      table += sigproc_field("fchannel", (center + offset * stretch) / 1e6).value_or("");
    return table + sigproc_word("FREQUENCY_END");
  }

  Meta keys_;
  FilterbankChannels channels_;
  std::int64_t bytes_;
  double planned_rate_;
  std::string ordered_;
};

/// Sets nchans and nifs. The keys have them already if the stream came from a file of one channel, which has no axis.
void set_shape(Meta& keys, FilterbankChannels& channels, const Stream& stream) {
  const bool is_lone =
      !channels.has_frequencies && keys.contains("nchans") && keys.value("nifs", 0) == stream.elements();
  if (is_lone) channels = {};
  if (!is_lone && !channels.has_frequencies) keys.erase("foff");
  if (!is_lone && keys["data_type"] == 2) keys["data_type"] = 1;
  // A time series keeps the nchans of the filterbank that it was made from.
  if (keys["data_type"] != 2) keys["nchans"] = channels.count;
  keys["nifs"] = stream.elements() / channels.count;
  if (!channels.table.empty()) {
    for (const char* key : {"fch1", "foff"}) keys.erase(key);
  }
}

/// The DM of the first index of the stream's axis `dm`, if it has one.
std::optional<double> first_dm_of(const Stream& stream) {
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if (stream.axis_name(axis) != "dm") continue;
    if (const AxisLabel label = label_of(stream, axis); label.has_numbers()) return label.at(0);
  }
  return std::nullopt;
}

void set_time_series(Meta& keys, const Stream& stream, const Host& host) {
  keys["data_type"] = 2;
  if (const std::optional<double> dm = first_dm_of(stream)) keys["refdm"] = *dm;
  if (keys.contains("refdm")) return;
  keys["refdm"] = 0.0;
  host.info("the stream has no dm axis, so refdm is written as 0; meta: {sigproc: {refdm: 56.7}} would set it");
}

/// Sets nbits and signed, and inserts the stage that gives such samples. Those that many programs cannot read, which
/// are signed ones and ones of under 8 bits, are written only where they come from such a file.
void set_samples(Meta& keys, const FilterbankChannels& channels, Setup& setup) {
  const Stream stream = setup.input();
  const bool is_signed = stream.dtype == dtype_of<std::int8_t>() && keys.value("signed", 0) < 0;
  const bool fits = stream.dtype == dtype_of<float>() || (stream.dtype.is_unsigned() && stream.dtype.bits() <= 16);
  if (!is_signed) keys.erase("signed");
  if (!fits && !is_signed) setup.insert("convert", "{to: f32, scale: 1, offset: 0}");
  const int bits = static_cast<int>(stream.value_bits);
  const bool packs = (bits == 1 || bits == 2 || bits == 4) && stream.dtype == dtype_of<std::uint8_t>() &&
                     stream.value_unit == MR_UNIT_COUNTS && stream.elements() * bits % 8 == 0 &&
                     channels.bins.rotation == 0;
  if (packs) setup.insert("pack", text("{bits: ", bits, "}"));
  keys["nbits"] = packs ? bits : setup.input().dtype.bits();
}

}  // namespace

std::unique_ptr<FormatWriter> sigproc_writer(Setup& setup, const WriterParams& params) {
  const Stream stream = setup.input();
  const bool is_series = params.extension == "tim" || (stream.elements() == 1 && first_dm_of(stream));
  const char* const kind = is_series ? "a time series" : "a filterbank";
  if (stream.dtype.is_complex()) fail(kind, " holds real values; put a power stage in front");
  if (stream.frame_rate == 0) fail(kind, " needs a sample rate; give the source a sample_rate");
  if (is_series && stream.elements() > 1) {
    fail("a time series has one value in a frame, and these have shape ", to_string(stream.shape()), "; ",
         first_dm_of(stream) ? "pick one DM, as with {type: slice, axis: dm, start: 0, stop: 1}"
                             : "dedisperse at one DM, or write .fil");
  }
  FilterbankChannels channels = find_filterbank_channels(stream);
  Meta keys = sigproc_keys_of_meta(meta_of(stream), setup);
  for (const char* key : {"nsamples", "fchannel"}) keys.erase(key);
  set_shape(keys, channels, stream);
  if (is_series) set_time_series(keys, stream, setup);
  if (!channels.has_frequencies && channels.count > 1)
    setup.warn("the channels' frequencies are not known, so foff is written as 0");
  if (!channels.table.empty())
    setup.info("the channels are not evenly spaced, so they are written as a table, which not all programs read");
  set_samples(keys, channels, setup);
  return std::make_unique<SigprocWriter>(std::move(keys), std::move(channels), setup.input());
}

}  // namespace millrace
