// See the UVH5 memo of pyuvdata. The sidereal time is optional there, and is left to the reader, which knows UT1.
#include "lib/formats/hdf5/uvh5_header.hpp"

#include <numeric>

#include "lib/formats/hdf5/hdf5_memory_file.hpp"
#include "lib/formats/hdf5/hdf5_record_file.hpp"
#include "lib/formats/hdf5/uvh5_sky.hpp"

namespace millrace::uvh5 {
namespace {

/// Adds datasets to the group /Header.
struct HeaderGroup {
  hid_t file;

  /// With no lengths it is a scalar.
  void add(const std::string& name, hid_t type, const std::vector<hsize_t>& lengths, const void* data) const {
    const hdf5::Handle space(H5Screate_simple(static_cast<int>(lengths.size()), lengths.data(), nullptr),
                             "make a dataspace");
    const hdf5::Handle dataset = hdf5::create_unlinked_dataset(file, type, space, hdf5::dataset_creation());
    hdf5::link_with_groups(file, dataset, "Header/" + name);
    hdf5::check(H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), "write the description");
  }

  void count(const std::string& name, std::size_t value) const { add(name, H5T_STD_I64LE, {}, &value); }
  void real(const std::string& name, double value) const { add(name, H5T_IEEE_F64LE, {}, &value); }
  void integers(const std::string& name, const std::vector<std::int64_t>& values) const {
    add(name, H5T_STD_I64LE, {values.size()}, values.data());
  }
  void reals(const std::string& name, const std::vector<double>& values) const {
    add(name, H5T_IEEE_F64LE, {values.size()}, values.data());
  }

  /// The format wants texts of a fixed length.
  void words(const std::string& name, const std::vector<std::string>& values,
             const std::vector<hsize_t>& lengths) const {
    std::size_t width = 1;
    for (const std::string& value : values) width = std::max(width, value.size());
    std::string padded;
    for (const std::string& value : values) padded.append(value).append(width - value.size(), '\0');
    const hdf5::Handle type(H5Tcopy(H5T_C_S1), "make a type");
    hdf5::check(H5Tset_size(type, width), "make a type");
    hdf5::check(H5Tset_strpad(type, H5T_STR_NULLPAD), "make a type");
    add(name, type, lengths, padded.data());
  }
  void word(const std::string& name, const std::string& value) const { words(name, {value}, {}); }
};

void add_telescope(const HeaderGroup& header, const Meta& meta, const Array& array) {
  const std::string telescope = meta.value("telescope", "unknown");
  header.word("telescope_name", telescope);
  header.word("instrument", meta.value("hardware", telescope));
  header.real("longitude", array.longitude);
  header.real("latitude", array.latitude);
  header.real("altitude", array.height);
  const std::size_t count = array.antennas.size();
  std::vector<std::string> names;
  std::vector<Vector> positions;
  for (const Antenna& antenna : array.antennas) {
    names.push_back(antenna.name);
    positions.push_back(earth_fixed(array, antenna));
  }
  std::vector<std::int64_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  header.count("Nants_telescope", count);
  header.count("Nants_data", count);
  header.words("antenna_names", names, {count});
  header.integers("antenna_numbers", numbers);
  header.add("antenna_positions", H5T_IEEE_F64LE, {count, 3}, positions.data());
}

void add_channels(const HeaderGroup& header, const VisibilityOrder& order, double center, double stretch) {
  std::vector<double> frequencies;
  frequencies.reserve(order.channels.size());
  for (const auto& channel : order.channels) frequencies.push_back(center + channel.offset_hz * stretch);
  header.count("Nfreqs", frequencies.size());
  header.reals("freq_array", frequencies);
  header.reals("channel_width", std::vector(frequencies.size(), order.channel_width * stretch));
  header.count("Nspws", 1);
  header.integers("spw_array", {0});
  header.integers("flex_spw_id_array", std::vector<std::int64_t>(frequencies.size()));
  constexpr std::int8_t no = 0;
  header.add("flex_spw", hdf5::type_of_truth_values(), {}, &no);
}

/// From version 1.1 on, even a file that is not phased must state the sidereal time, as the right ascension of the
/// zenith. So such a file is of version 1.0.
void add_phasing(const HeaderGroup& header, const Meta& meta, const std::optional<PhaseCenter>& center) {
  header.word("version", center ? "1.2" : "1.0");
  if (!center) {
    header.word("phase_type", "drift");
    header.word("object_name", meta.value("source", "unprojected"));
    return;
  }
  const std::string entry = "phase_center_catalog/0/";
  header.count("Nphase", 1);
  header.word(entry + "cat_name", meta.value("source", "unknown"));
  header.word(entry + "cat_type", "sidereal");
  header.word(entry + "cat_frame", "icrs");
  header.real(entry + "cat_epoch", 2000);
  header.real(entry + "cat_lon", center->ra);
  header.real(entry + "cat_lat", center->dec);
}

}  // namespace

void add_constants(hid_t file, const Stream& stream, const Array& array, const VisibilityOrder& order, double stretch) {
  const HeaderGroup header{file};
  const Meta meta = meta_of(stream);
  add_telescope(header, meta, array);
  add_channels(header, order, stream.center_frequency, stretch);
  add_phasing(header, meta, array.phase_center);
  header.count("Nbls", order.first_antennas.size());
  header.count("Npols", order.polarizations.size());
  header.integers("polarization_array", order.polarizations);
  header.word("blt_order", "time, baseline");
  header.word("vis_units", "uncalib");
  header.word("history", "Written by Millrace. " + meta.value("description", ""));
  if (meta.contains("author")) header.word("extra_keywords/OBSERVER", meta["author"]);
}

}  // namespace millrace::uvh5
