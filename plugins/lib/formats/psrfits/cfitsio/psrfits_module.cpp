// Reads PSRFITS search data. This is the entry point of formats/psrfits.so. CFITSIO parses the headers, and the rows
// are then read in place, by any number of threads.
#include <millrace/stage/axis_label.hpp>
#include <numeric>

#include "lib/description/meta.hpp"
#include "lib/formats/format_module.hpp"
#include "lib/formats/psrfits/cfitsio/fits_header.hpp"
#include "lib/formats/psrfits/cfitsio/psrfits_timeline.hpp"
#include "lib/formats/psrfits/psrfits_decoder.hpp"
#include "lib/formats/text_fields.hpp"

namespace millrace {
namespace {

constexpr std::int64_t max_row_bytes = std::int64_t{1} << 40;

std::unique_ptr<FitsHeader> find_subint_table(ByteInput& file, std::int64_t offset) {
  while (offset < file.size()) {
    auto unit = std::make_unique<FitsHeader>(file, offset);
    if (unit->word("EXTNAME") == "SUBINT") return unit;
    offset = unit->end();
  }
  fail("it has no SUBINT table");
}

void refuse_folded(const FitsHeader& primary, const FitsHeader& table) {
  const std::string mode = primary.word("OBS_MODE");
  if (mode.starts_with("SEARCH") || mode == "SRCH" || (mode.empty() && table.number("NBIN").value_or(1) <= 1)) return;
  fail("it is a fold-mode file (OBS_MODE ", quote_for_message(mode),
       "), of pulse profiles and not samples; only search mode is read, so open it with PSRCHIVE");
}

/// A column that is missing, or has one of these counts of floats.
FitsColumn column_of_floats(const FitsHeader& table, const char* name, std::int64_t count, std::int64_t other_count) {
  const FitsColumn column = table.column(name);
  if (column.count > 0 && (!column.is_float || (column.count != count && column.count != other_count)))
    fail("its column ", name, " must have ", count, " floats in a row, and has ", column.count,
         column.is_float ? "" : " integers");
  return column;
}

PsrfitsRows psrfits_rows_of(const FitsHeader& primary, const FitsHeader& table) {
  PsrfitsRows rows;
  rows.begin = table.data_begin();
  rows.row_bytes = table.count("NAXIS1", 1, max_row_bytes);
  rows.row_frames = table.count("NSBLK", 1, INT32_MAX);
  rows.channels = table.count("NCHAN", 1, max_channels);
  rows.polarisations = table.count("NPOL", 1, max_channels / rows.channels, 1);
  rows.bits = static_cast<int>(table.count("NBITS", 1, 32));
  if (!std::has_single_bit(static_cast<unsigned>(rows.bits)))
    fail("its NBITS is ", rows.bits, ", not 1, 2, 4, 8, 16 or 32");
  rows.data = table.column("DATA");
  if (rows.data.count == 0) fail("its SUBINT table has no DATA");
  if (rows.data.width == 1 ? rows.bits > 16 : rows.bits != 8 * rows.data.width)
    fail("its NBITS is ", rows.bits, ", and its DATA column has numbers of ", 8 * rows.data.width, " bits");
  const std::int64_t needed = bytes_of(rows.row_frames * rows.frame_values(), rows.bits);
  if (needed != rows.data.count * rows.data.width)
    fail("by NSBLK, NPOL, NCHAN and NBITS a row has ", needed, " bytes of DATA, and by its column ",
         rows.data.count * rows.data.width);
  // FITS has its own way to store signed bytes, with a TZERO of -128.
  rows.is_signed = table.count("SIGNINT", 0, 1, 0) == 1 && rows.data.zero == 0;
  // The next two are as PRESTO reads files from Parkes.
  rows.has_low_bits_first =
      rows.bits == 1 && primary.word("TELESCOP") == "Parkes" && primary.word("BACKEND") == "FB_1BIT";
  rows.zero = std::abs(table.number("ZERO_OFF").value_or(0));
  rows.scales = column_of_floats(table, "DAT_SCL", rows.frame_values(), rows.channels);
  rows.offsets = column_of_floats(table, "DAT_OFFS", rows.frame_values(), rows.channels);
  rows.weights = column_of_floats(table, "DAT_WTS", rows.channels, rows.frame_values());
  return rows;
}

PsrfitsTimes psrfits_times_of(const FitsHeader& primary, const FitsHeader& table, std::int64_t channels) {
  const double seconds = primary.number("STT_SMJD").value_or(0);
  const PsrfitsTimes times{seconds_later(from_mjd(primary.number("STT_IMJD").value_or(0)),
                                         static_cast<long double>(seconds) + primary.number("STT_OFFS").value_or(0)),
                           table.number("TBIN").value_or(0), table.count("NSUBOFFS", 0, INT32_MAX, 0),
                           column_of_floats(table, "OFFS_SUB", 1, 1),
                           column_of_floats(table, "DAT_FREQ", channels, channels)};
  if (times.frame_s <= 0) fail("its TBIN must be above 0");
  return times;
}

/// The rows that the file has. A program that was killed has not counted its last ones, which then lie beyond the
/// table's end. They are told from other bytes by their first frequency.
std::int64_t count_claimed_rows(ByteInput& file, const FitsHeader& table, const PsrfitsRows& rows,
                                const FitsColumn& frequencies) {
  std::int64_t count = table.count("NAXIS2", 0, unlimited / 32 / rows.row_bytes);
  if (file.size() <= table.end() || file.bytes(table.end(), 9) == "XTENSION=" || frequencies.count == 0) return count;
  const std::int64_t whole = (file.size() - rows.begin) / rows.row_bytes;
  const auto frequency_in = [&](std::int64_t row) {
    double mhz = 0;
    rows.read(file, row, frequencies, {&mhz, 1});
    return mhz;
  };
  while (count < whole && frequency_in(count) > 0 && frequency_in(count) == frequency_in(0)) ++count;
  return count;
}

/// Those of a row that is cut short count too, if all else of it comes before them.
std::int64_t count_present_frames(std::int64_t file_bytes, const PsrfitsRows& rows, const PsrfitsTimes& times) {
  const std::int64_t bytes = file_bytes - rows.begin;
  const std::int64_t last = std::max(
      {rows.scales.offset, rows.offsets.offset, rows.weights.offset, times.middles.offset, times.frequencies.offset});
  const std::int64_t cut =
      last <= rows.data.offset ? std::max<std::int64_t>(bytes % rows.row_bytes - rows.data.offset, 0) : 0;
  return bytes / rows.row_bytes * rows.row_frames +
         std::min(cut * 8 / (rows.frame_values() * rows.bits), rows.row_frames);
}

/// `mhz` is often stored as floats, so channels are taken for evenly spaced if they are that but for a float's
/// rounding.
void describe_psrfits_channels(std::vector<double> mhz, double stated_width, Stream& stream) {
  const double middle = std::midpoint(mhz.front(), mhz.back());
  const double half = static_cast<double>(mhz.size() - 1) / 2;
  const double found_width = half > 0 ? (mhz.back() - middle) / half : 0;
  stream.center_frequency = middle * 1e6;
  for (const double step : {std::copysign(stated_width, found_width), found_width}) {
    bool fits = true;
    for (std::size_t i = 0; i < mhz.size(); ++i)
      fits &= std::abs(middle + (static_cast<double>(i) - half) * step - mhz[i]) <=
              1.5e-7 * std::abs(mhz[i]) + 1e-3 * std::abs(step);
    stream.axes.back() = channel_axis(std::ssize(mhz), step * 1e6);
    if (fits) return;
  }
  for (double& frequency : mhz) {
    frequency *= 1e6;
    if (!std::isfinite(frequency)) fail("a frequency in its DAT_FREQ is not a finite number");
  }
  set_label(stream, stream.rank() - 1, {.unit = "Hz", .values = std::move(mhz)});
}

Axis polarisation_axis(const std::string& kind, std::int64_t count) {
  Stream stream{.dtype = {}, .axes = {{count, {}, kind == "IQUV" ? "stokes" : "polarization"}}};
  std::vector<std::string> names;
  if (kind == "IQUV") names = {"I", "Q", "U", "V"};
  if (kind == "AABB") names = {"AA", "BB"};
  if (kind == "AABBCRCI") names = {"AA", "BB", "CR", "CI"};
  if (std::ssize(names) == count) set_label(stream, 0, {.texts = names});
  return stream.axes[0];
}

Meta psrfits_meta(const FitsHeader& primary) {
  return {{"source", primary.word("SRC_NAME")},  {"ra", primary.word("RA")},
          {"dec", primary.word("DEC")},          {"telescope", primary.word("TELESCOP")},
          {"hardware", primary.word("BACKEND")}, {"author", primary.word("OBSERVER")}};
}

FileHeader open_psrfits(OpenedInput& file, const ReaderContext& context) {
  ByteInput& input = *file.input;
  if (input.is_pipe()) fail("it is a pipe; name the file");
  const FitsHeader primary(input, 0);
  const std::unique_ptr<FitsHeader> table = find_subint_table(input, primary.end());
  refuse_folded(primary, *table);
  const PsrfitsRows rows = psrfits_rows_of(primary, *table);
  const PsrfitsTimes times = psrfits_times_of(primary, *table, rows.channels);
  std::int64_t claimed = count_claimed_rows(input, *table, rows, times.frequencies) * rows.row_frames;
  // Only the last row can be partly used. Any other NSTOT is stale, or is that of the whole observation.
  if (const std::int64_t used = table->count("NSTOT", 0, unlimited, 0); used > 0 && used > claimed - rows.row_frames)
    claimed = std::min(claimed, used);
  const std::int64_t present = std::min(claimed, count_present_frames(input.size(), rows, times));

  FileHeader header;
  Stream& stream = header.stream;
  header.encoding.stored = dtype_of<float>();
  stream.value_unit = MR_UNIT_COUNTS;
  stream.frame_rate = rate_of(times.frame_s);
  const double width = table->number("CHAN_BW").value_or(0);
  stream.axes = {polarisation_axis(table->word("POL_TYPE"), rows.polarisations),
                 channel_axis(rows.channels, width * 1e6)};
  if (present > 0 && times.frequencies.count > 0) {
    std::vector<double> mhz(rows.channels);
    rows.read(input, 0, times.frequencies, mhz);
    describe_psrfits_channels(std::move(mhz), width, stream);
  } else {
    stream.center_frequency = primary.number("OBSFREQ").value_or(0) * 1e6;
  }
  stream.axes = squeezed(stream.axes);
  add_meta(stream, psrfits_meta(primary));
  lay_out_psrfits_rows(input, rows, times, present, claimed, context.host, header);
  file.decode(present * rows.frame_values() * 4,
              [coded = file.range, rows, present] { return open_psrfits_decoder(coded, rows, present); });
  return header;
}

}  // namespace
}  // namespace millrace

const millrace::FormatModule millrace_format{.open = millrace::open_psrfits};
