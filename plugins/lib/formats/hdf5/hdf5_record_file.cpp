// libhdf5 makes the header, with datasets that have no chunks yet, and their indexes are written here. Each is a B-tree
// that is never changed in place: a record has a new copy of the last node of each level, which points to the last
// copies of its children. See the HDF5 File Format Specification: superblock version 1, B-trees of version 1, and data
// layout message version 3.
#include "lib/formats/hdf5/hdf5_record_file.hpp"

#include <bit>
#include <cstring>

#include "lib/formats/binary_fields.hpp"
#include "lib/formats/hdf5/hdf5_memory_file.hpp"

namespace millrace::hdf5 {
namespace {

/// Few children to a node make the copies in each record smallest.
constexpr int bits_per_level = 2;
constexpr std::int64_t node_children = 1 << bits_per_level;
constexpr std::int64_t node_head_bytes = 24;
constexpr std::int64_t undefined_address = -1;
constexpr std::size_t file_length_field = 44;
constexpr std::size_t header_alignment = 4096;

int levels_for(std::int64_t records) {
  const auto last = static_cast<std::uint64_t>(std::max<std::int64_t>(records, 2) - 1);
  return (static_cast<int>(std::bit_width(last)) + bits_per_level - 1) / bits_per_level;
}

/// A number that stands in for a field of the header, so that its place can be found.
std::uint64_t field_marker(std::size_t field) { return 0x4d'52'f1'00 + field; }

Handle small_dataset_creation() {
  Handle creation = dataset_creation();
  check(H5Pset_dset_no_attrs_hint(creation, true), "keep a header small");
  return creation;
}

Handle create_growing(hid_t file, const RecordFile::Dataset& dataset, hsize_t length) {
  const auto rank = static_cast<int>(dataset.chunk.size());
  std::vector<hsize_t> lengths(dataset.chunk.begin(), dataset.chunk.end());
  const Handle creation = small_dataset_creation();
  check(H5Pset_chunk(creation, rank, lengths.data()), "set a chunk's shape");
  std::vector<hsize_t> most = lengths;
  lengths[0] = length;
  most[0] = H5S_UNLIMITED;
  const Handle space(H5Screate_simple(rank, lengths.data(), most.data()), "make a dataspace");
  const bool is_truth = dataset.dtype == dtype_of<std::uint8_t>();
  return create_unlinked_dataset(file, is_truth ? type_of_truth_values() : type_of_samples(dataset.dtype), space,
                                 creation);
}

Handle create_count(hid_t file, std::uint64_t value) {
  const Handle creation = small_dataset_creation();
  check(H5Pset_layout(creation, H5D_COMPACT), "keep a value in its header");
  const Handle space(H5Screate(H5S_SCALAR), "make a dataspace");
  Handle count = create_unlinked_dataset(file, H5T_STD_I64LE, space, creation);
  check(H5Dwrite(count, H5T_STD_I64LE, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value), "write a count");
  return count;
}

}  // namespace

Handle type_of_truth_values() {
  Handle type(H5Tenum_create(H5T_STD_I8LE), "make a type");
  for (const std::int8_t value : {0, 1})
    check(H5Tenum_insert(type, value != 0 ? "TRUE" : "FALSE", &value), "make a type");
  return type;
}

RecordFile::RecordFile(std::vector<Dataset> datasets, std::vector<Count> counts, std::int64_t max_records)
    : datasets_(std::move(datasets)), counts_(std::move(counts)), levels_(levels_for(max_records)) {
  for (const Dataset& dataset : datasets_) {
    std::int64_t bytes = dataset.dtype.bytes();
    for (const std::int64_t length : dataset.chunk) bytes *= length;
    if (bytes > UINT32_MAX) fail("a frame makes ", bytes, " bytes of ", dataset.path, ", and HDF5's limit is 4 GiB");
    const std::int64_t key_bytes = 8 * (2 + std::ssize(dataset.chunk));
    const std::int64_t node_bytes = node_head_bytes + node_children * (key_bytes + 8) + key_bytes;
    places_.push_back({record_bytes_, bytes, record_bytes_ + (bytes + 7) / 8 * 8, node_bytes});
    record_bytes_ = places_.back().nodes + levels_ * node_bytes;
  }
}

/// What counts the records is made before all else. It then lies in the first page, where a kill cannot leave a write
/// half done.
void RecordFile::describe(const std::function<void(hid_t)>& add_constants) {
  const Lock lock;
  const Handle creation(H5Pcreate(H5P_FILE_CREATE), "make a property list");
  check(H5Pset_istore_k(creation, node_children / 2), "size an index");
  const Handle file = create_file_in_memory(creation);
  std::vector<Handle> made;
  made.reserve(datasets_.size() + counts_.size());
  for (const Dataset& dataset : datasets_) made.push_back(create_growing(file, dataset, field_marker(made.size())));
  while (made.size() < datasets_.size() + counts_.size()) made.push_back(create_count(file, field_marker(made.size())));
  for (std::size_t i = 0; i < made.size(); ++i)
    link_with_groups(file, made[i], i < datasets_.size() ? datasets_[i].path : counts_[i - datasets_.size()].path);
  made.clear();
  add_constants(file);
  header_ = bytes_of_file(file);
  header_.resize((header_.size() + header_alignment - 1) / header_alignment * header_alignment);
  find_fields();
}

void RecordFile::find_fields() {
  const auto find = [&](const std::string& before, const std::string& field, std::size_t from) {
    const std::size_t at = header_.find(before + field, from);
    if (at == std::string::npos) fail("this version of libhdf5 lays a dataset out in a way that is not known");
    counted_bytes_ = std::max(counted_bytes_, at + before.size() + field.size());
    return at + before.size();
  };
  for (std::size_t i = 0; i < datasets_.size(); ++i) {
    const auto rank = static_cast<char>(datasets_[i].chunk.size());
    Place& place = places_[i];
    place.length_field = find({1, rank, 1, 0, 0, 0, 0, 0}, little_endian_bytes(field_marker(i)), 0);
    place.index_field =
        find({3, 2, static_cast<char>(rank + 1)}, little_endian_bytes(undefined_address), place.length_field);
  }
  count_fields_.clear();
  for (std::size_t i = 0; i < counts_.size(); ++i)
    count_fields_.push_back(find({3, 0, 8, 0}, little_endian_bytes(field_marker(datasets_.size() + i)), 0));
}

std::string RecordFile::header_start(std::int64_t records) const {
  std::string start = header_.substr(0, counted_bytes_);
  const auto put = [&](std::size_t at, std::int64_t value) { std::memcpy(&start[at], &value, sizeof value); };
  put(file_length_field, address_in(records, 0));
  for (std::size_t i = 0; i < datasets_.size(); ++i) {
    put(places_[i].length_field, records * datasets_[i].chunk[0]);
    if (records > 0) put(places_[i].index_field, node_address(i, records - 1, levels_for(records) - 1));
  }
  for (std::size_t i = 0; i < counts_.size(); ++i) put(count_fields_[i], records * counts_[i].per_record);
  return start;
}

std::string RecordFile::header(std::int64_t records) const {
  std::string all = header_start(records);
  return all.append(header_, all.size());
}

/// The last node of a level, in the index of the records up to `last`.
std::string RecordFile::node(std::size_t dataset, std::int64_t last, int level) const {
  const Shape& chunk = datasets_[dataset].chunk;
  const Place& place = places_[dataset];
  const auto key = [&](std::int64_t record, std::int64_t bytes) {
    return little_endian_bytes(bytes, record * chunk[0]) + std::string(8 * chunk.size(), '\0');
  };
  const std::int64_t span = std::int64_t{1} << (bits_per_level * level);
  const std::int64_t first = last - last % (span * node_children);
  const auto children = static_cast<std::uint16_t>((last - first) / span + 1);
  std::string bytes = "TREE" + little_endian_bytes(std::uint8_t{1}, static_cast<std::uint8_t>(level), children,
                                                   undefined_address, undefined_address);
  for (std::int64_t record = first; record <= last; record += span) {
    bytes += key(record, place.chunk_bytes);
    bytes += little_endian_bytes(level == 0 ? address_in(record, place.chunk)
                                            : node_address(dataset, std::min(record + span - 1, last), level - 1));
  }
  return bytes + key(last + 1, 0);
}

void RecordFile::write_indexes(char* record, std::int64_t number) const {
  const int levels = levels_for(number + 1);
  if (levels > levels_) fail("a file cannot hold more than ", number, " frames; set roll_size");
  for (std::size_t dataset = 0; dataset < datasets_.size(); ++dataset) {
    const Place& place = places_[dataset];
    std::fill(record + place.chunk + place.chunk_bytes, record + place.nodes + levels_ * place.node_bytes, 0);
    for (int level = 0; level < levels; ++level)
      std::ranges::copy(node(dataset, number, level), record + place.nodes + level * place.node_bytes);
  }
}

}  // namespace millrace::hdf5
