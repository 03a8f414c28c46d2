#include "lib/formats/dada/dada_reader.hpp"

#include <cmath>
#include <utility>

#include "lib/description/meta.hpp"
#include "lib/description/utc.hpp"
#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

constexpr std::int64_t usual_header_bytes = 4096;
constexpr std::int64_t max_dada_header = 16 << 20;
/// MeerKAT's beamformer stores this many times of each channel together.
constexpr std::int64_t heap_frames = 256;

Keywords parse_dada_keys(std::string_view header) {
  Keywords keys;
  header = header.substr(0, header.find('\0'));
  while (!header.empty()) {
    const std::string_view whole = take_line(header);
    const std::string_view line = trimmed(whole.substr(0, whole.find('#')));
    const std::string_view key = line.substr(0, line.find_first_of(" \t"));
    const std::string_view value = trimmed(line.substr(key.size()));
    if (!value.empty() && value != "unset" && value != "None") keys.values.emplace(key, value);
  }
  return keys;
}

Keywords read_keys(ByteInput& input, std::int64_t at, std::int64_t& size) {
  size =
      parse_dada_keys(input.bytes(at, usual_header_bytes)).integer("HDR_SIZE", 1, max_dada_header, usual_header_bytes);
  const std::string header = input.bytes(at, size);
  if (std::ssize(header) < size) fail("it ends inside its header");
  return parse_dada_keys(header);
}

Dtype sample_type(const Keywords& keys) {
  const std::int64_t bits = keys.integer("NBIT", -64, 64);
  const std::string coding = keys.word("ENCODING");
  Dtype dtype;
  if (std::abs(bits) == 32 || std::abs(bits) == 64) {
    dtype.code = MR_FLOAT | static_cast<mr_dtype>(std::abs(bits));
  } else if (bits == 8 || bits == 16) {
    const bool is_unsigned = coding == "OFFSETBINARY" || coding == "UNSIGNED";
    if (!is_unsigned && !coding.empty() && coding != "TWOSCOMPLEMENT" && coding != "SIGNED")
      fail("its ENCODING is ", quote_for_message(coding), ", not TWOSCOMPLEMENT or OFFSETBINARY");
    dtype.code = (is_unsigned ? MR_UNSIGNED : MR_SIGNED) | static_cast<mr_dtype>(bits);
  } else {
    fail("each instrument packs ", bits, "-bit samples its own way; set format: raw, with offset and a packed dtype");
  }
  if (const std::string endian = keys.word("ENDIAN"); !endian.empty() && endian != "LITTLE" && bits != 8) {
    if (endian != "BIG") fail("its ENDIAN is ", quote_for_message(endian), ", not LITTLE or BIG");
    dtype.code |= MR_BIG_ENDIAN;
  }
  return keys.integer("NDIM", 1, 2, 1) == 2 ? dtype.complex() : dtype;
}

/// Whether channels vary more slowly than polarisations.
bool has_channels_first(const Keywords& keys, const Axis& polarisations, const Axis& channels,
                        const ReaderContext& context) {
  const std::string order = keys.word("ORDER");
  if (order == "TPF" || keys.word("INSTRUMENT") == "MKBF") return false;
  if (order == "TF" || order == "TFP") return true;
  // An axis of length 1 may stand anywhere.
  std::string varying = order;
  if (channels.length == 1) std::erase(varying, 'F');
  if (polarisations.length == 1) std::erase(varying, 'P');
  if (varying == (channels.length == 1 ? "TP" : "TF")) return true;
  if (!order.empty() && polarisations.length * channels.length > 1)
    fail("its ORDER is ", quote_for_message(order),
         "; only orders in which time varies slowest, as TFP and TPF, can be read");
  const Shape swapped{channels.length, polarisations.length};
  if (const auto given = context.params.given_shape())
    return *given == swapped && channels.length != polarisations.length;
  if (polarisations.length == 1 || channels.length == 1) return false;
  // A telescope's back end writes for DSPSR, which needs it named. The baseband package names none, and has the other
  // order.
  const bool is_for_dspsr = keys.has("TELESCOPE") || keys.has("INSTRUMENT");
  context.host.info(
      text("the header has no ORDER, so frames are ",
           is_for_dspsr ? "[channel, polarisation], as in DSPSR" : "[polarisation, channel], as in baseband",
           "; for the other order, set shape: ",
           to_string(is_for_dspsr ? Shape{polarisations.length, channels.length} : swapped)));
  return is_for_dspsr;
}

/// Whether time does not vary slowest, though only the instrument's name shows that.
bool has_own_order(const Keywords& keys, std::int64_t polarisations, std::int64_t channels) {
  const std::string instrument = keys.word("INSTRUMENT");
  if (instrument == "CASPSR") return polarisations > 1;
  if (instrument == "MeerKAT") return polarisations * channels > 1 && !keys.has("ORDER");
  return instrument != "MKBF" && may_have_own_dada_order(instrument);
}

/// The time and frequency of the frame that is `index` frames from the start of the observation.
RecordedCapture capture_at(const Keywords& keys, std::int64_t index, const ChannelBand& band) {
  const std::string mjd = keys.word("MJD_START");
  const std::int64_t utc = parse_utc(keys.word("UTC_START"));
  // UTC_START is often cut to whole seconds, and MJD_START to fewer digits than a microsecond needs.
  const bool precise = mjd.size() >= 18 && !keys.has("PICOSECONDS");
  const auto days = precise || utc == 0 ? parse_number<long double>(mjd) : std::nullopt;
  const std::int64_t start = days ? from_mjd(*days) : seconds_later(utc, keys.real("PICOSECONDS", 0) * 1e-12L);
  const double rate = rate_of(keys.real("TSAMP", 0) / 1e6);
  return {0,
          band.center_for(keys.real("FREQ", 0) * 1e6),
          if_known(frames_later(start, index, rate)),
          index,
          days ? mjd_step_ns : 1,
          rate};
}

/// Whether its values are powers, by its STATE.
bool is_detected(const Keywords& keys) {
  const std::string state = keys.word("STATE");
  return state == "Intensity" || state == "PPQQ" || state == "Coherence" || state == "Stokes" || state == "PP" ||
         state == "QQ" || state == "NthPower";
}

/// How voltages lie in each channel. Powers have no sideband, whichever way their channels run.
ChannelBand find_band(const Keywords& keys, bool is_complex, std::int64_t channels, double rate) {
  const double stated = keys.real("BW", 0) * 1e6 / static_cast<double>(channels);
  if (is_detected(keys)) return {};
  if (is_complex) {
    const bool starts_at_edge = keys.integer("DSB", INT32_MIN, INT32_MAX, 1) == 0;
    return {rate > 0 ? std::copysign(rate, stated) : stated, starts_at_edge};
  }
  // Real channels are voltages only if they are sampled at twice their width.
  if (channels > 1 && keys.word("STATE") != "Nyquist" && std::abs(rate - 2 * std::abs(stated)) > 0.01 * rate) return {};
  return {stated != 0 ? stated : rate / 2, true};
}

/// The ExtentReader of one file, or of several that were joined. Each of those has its header after the FILE_SIZE bytes
/// of the one before.
struct DadaExtentReader {
  Keywords first;
  std::int64_t frame_bytes;
  std::int64_t heap_plane_bytes;  ///< 0 unless it is in heaps.
  ChannelBand band;
  FoundCaptures captures;

  std::int64_t at = 0;
  std::int64_t frames = 0;  ///< The number of frames before `at`.

  /// Reads the header at `at`, and returns the extent of the samples that the file before did not have.
  Extent read_next_header(ByteInput& input) {
    std::int64_t header_bytes = 0;
    const Keywords keys = read_keys(input, at, header_bytes);
    for (const char* key : {"NBIT", "NDIM", "NPOL", "NCHAN", "TSAMP", "BW", "DSB"}) {
      if (keys.word(key) != first.word(key)) fail("its ", key, " changes in the header at byte ", at);
    }
    const std::int64_t bytes = keys.integer("FILE_SIZE", 0, unlimited, 0) + keys.integer("TAIL_BYTES", 0, INT32_MAX, 0);
    const std::int64_t offset = keys.integer("OBS_OFFSET", 0, unlimited, 0);
    const std::int64_t repeated =
        at > 0 && heap_plane_bytes == 0
            ? std::min(keys.integer("OBS_OVERLAP", 0, unlimited, 0), bytes) / frame_bytes * frame_bytes
            : 0;
    if (at > 0) {
      captures->push_back(capture_at(keys, (offset + repeated) / frame_bytes, band));
      captures->back().frame = frames;
    }
    // Some recorders include the header in FILE_SIZE.
    const bool counted = bytes > 0 && bytes < open_dada_size && bytes % frame_bytes == 0 && input.size() != at + bytes;
    return {at + header_bytes + repeated, counted ? (bytes - repeated) / frame_bytes : unlimited,
            header_bytes + repeated, counted};
  }

  std::optional<Extent> operator()(ByteInput& input) {
    if (at >= unlimited || (at > 0 && input.reach(at + 1) <= at)) return std::nullopt;
    Extent extent =
        at == 0 || starts_as_dada(input.bytes(at, usual_header_bytes)) ? read_next_header(input) : Extent{at};
    if (heap_plane_bytes > 0) extent = {extent.offset, heap_frames, extent.overhead, false, heap_plane_bytes};
    at = extent.offset + bytes_of(extent.frames, 8 * frame_bytes);
    frames += extent.frames;
    return extent;
  }
};

}  // namespace

bool may_have_own_dada_order(const std::string& instrument) {
  return instrument == "CASPSR" || instrument == "MeerKAT" || instrument == "UWB" || instrument == "Medusa" ||
         instrument.starts_with("MKBF");
}

bool starts_as_dada(std::string_view head) {
  const Keywords keys = parse_dada_keys(head);
  return keys.has("HDR_SIZE") || keys.has("HDR_VERSION") || keys.word("HEADER") == "DADA";
}

FileHeader read_dada(ByteInput& input, const ReaderContext& context) {
  std::int64_t header_bytes = 0;
  const Keywords keys = read_keys(input, 0, header_bytes);
  FileHeader header;
  Stream& stream = header.stream;
  const Dtype stored = header.encoding.stored = sample_type(keys);
  const std::int64_t count = keys.integer("NCHAN", 1, max_channels, 1);
  const double width = keys.real("BW", 0) * 1e6;
  const Axis channels = channel_axis(count, width / static_cast<double>(count));
  const Axis polarisations{keys.integer("NPOL", 1, max_channels / count, 1), {}};
  if (keys.integer("NANT", 0, INT32_MAX, 1) > 1 || keys.integer("NBEAM", 0, INT32_MAX, 1) > 1)
    fail(
        "it has several antennas or beams, whose order it does not state; set format: raw, with offset, dtype and "
        "shape");
  stream.axes =
      squeezed(has_channels_first(keys, polarisations, channels, context) ? std::vector{channels, polarisations}
                                                                          : std::vector{polarisations, channels});
  stream.frame_rate = rate_of(keys.real("TSAMP", 0) / 1e6);
  const ChannelBand band = find_band(keys, stored.is_complex(), count, stream.frame_rate);
  band.describe(stream, stored.is_complex());
  if (is_detected(keys)) stream.value_unit = MR_UNIT_COUNTS;

  const std::int64_t frame_bytes = stream.elements() * stored.bytes();
  const std::int64_t offset = keys.integer("OBS_OFFSET", 0, unlimited, 0);
  if (offset % frame_bytes != 0) fail("by its OBS_OFFSET it starts inside a frame");
  header.captures->push_back(capture_at(keys, offset / frame_bytes, band));
  header.overlap = keys.integer("OBS_OVERLAP", 0, unlimited, 0) / frame_bytes;
  const std::string instrument = keys.word("INSTRUMENT");
  if (has_own_order(keys, polarisations.length, count))
    fail("instrument ", quote_for_message(instrument),
         " stores its samples in an order of its own, which cannot be read");
  const bool in_heaps = instrument == "MKBF" && stream.elements() > 1;
  if (in_heaps) {
    header.encoding.planes = stream.elements();
    header.encoding.tile = heap_frames;
  }
  add_meta(stream, {{"source", keys.word("SOURCE")},
                    {"ra", keys.word("RA")},
                    {"dec", keys.word("DEC")},
                    {"telescope", keys.word("TELESCOPE")},
                    {"hardware", instrument},
                    {"author", keys.word("OBSERVER")}});
  header.next_extent =
      DadaExtentReader{keys, frame_bytes, in_heaps ? heap_frames * stored.bytes() : 0, band, header.captures};
  return header;
}

}  // namespace millrace
