#include "lib/formats/hdf5/hdf5_empty_file.hpp"

#include <hdf5_hl.h>

#include <millrace/stage/axis_label.hpp>
#include <millrace/stage/events.hpp>

#include "lib/formats/hdf5/hdf5_memory_file.hpp"
#include "lib/formats/hdf5/hdf5_written_values.hpp"

namespace millrace::hdf5 {
namespace {

Handle create_attribute(hid_t object, const WrittenAttribute& attribute) {
  const WrittenValues& values = attribute.values;
  return {H5Acreate2(object, attribute.name.c_str(), values.type(), values.space(), H5P_DEFAULT, H5P_DEFAULT),
          "create an attribute"};
}

/// The axis's name, in the dataset's group.
std::string free_scale_path(hid_t file, const std::string& dataset_path, std::string name) {
  std::ranges::replace(name, '/', '_');
  std::string path = dataset_path.substr(0, dataset_path.rfind('/') + 1) + (name == "." ? "_" : name);
  while (check(H5Lexists(file, path.c_str(), H5P_DEFAULT), "look for a name") > 0) path += '_';
  return path;
}

Handle create_scale(hid_t file, const std::string& path, const AxisLabel& label, std::int64_t length) {
  std::vector<double> numbers(label.has_numbers() ? length : 0);
  for (std::int64_t i = 0; i < std::ssize(numbers); ++i) numbers[i] = label.at(i);
  const WrittenValues values = label.has_numbers() ? WrittenValues(std::move(numbers)) : WrittenValues(label.texts);
  Handle scale = create_unlinked_dataset(file, values.type(), values.space(), dataset_creation());
  for (const WrittenAttribute& attribute : scale_attributes(label))
    attribute.values.write_to(create_attribute(scale, attribute));
  link_with_groups(file, scale, path);
  values.write_to(scale);
  check(H5DSset_scale(scale, label.name.c_str()), "make a dimension scale");
  return scale;
}

/// The labels of those axes that get a dimension scale, each with its axis.
std::vector<std::pair<int, AxisLabel>> scales_of(const Stream& stream) {
  if (std::vector<std::string> fields = event_columns(stream); !fields.empty())
    return {{0, {.name = "field", .texts = std::move(fields)}}};
  std::vector<std::pair<int, AxisLabel>> scales;
  for (int axis = 0; axis < stream.rank(); ++axis) {
    if (stream.axes[axis].length > max_written_scale) continue;
    AxisLabel label = label_of(stream, axis);
    if (label.has_numbers() || !label.texts.empty()) scales.emplace_back(axis, std::move(label));
  }
  return scales;
}

/// The attribute that H5DSattach_scale fills in.
void create_dimension_list(hid_t dataset, hsize_t rank) {
  const Handle type(H5Tvlen_create(H5T_STD_REF_OBJ), "make a type");
  const Handle space(H5Screate_simple(1, &rank, nullptr), "make a dataspace");
  const Handle list(H5Acreate2(dataset, "DIMENSION_LIST", type, space, H5P_DEFAULT, H5P_DEFAULT),
                    "create an attribute");
  const std::vector<hvl_t> empty(rank);
  check(H5Awrite(list, type, empty.data()), "write an attribute");
}

/// All of the dataset's attributes are created before anything else takes room in the file. Its header then grows in
/// one piece, with the count of frames in the file's first page, where a kill cannot leave a write half done.
void create_described_dataset(hid_t file, const Stream& stream, const std::string& path) {
  std::vector<hsize_t> lengths{0};
  for (const std::int64_t length : stream.shape()) lengths.push_back(length);
  const Handle space(H5Screate_simple(stream.rank() + 1, lengths.data(), lengths.data()), "make a dataspace");
  const Handle dataset = create_unlinked_dataset(file, type_of_samples(stream.dtype), space, dataset_creation());

  const std::vector<std::pair<int, AxisLabel>> scales = scales_of(stream);
  const std::vector<WrittenAttribute> attributes = stream_attributes(stream);
  std::vector<Handle> created;
  created.reserve(attributes.size());
  for (const WrittenAttribute& attribute : attributes) created.push_back(create_attribute(dataset, attribute));
  if (!scales.empty()) create_dimension_list(dataset, lengths.size());

  link_with_groups(file, dataset, path);
  for (const auto& [axis, label] : scales) {
    const Handle scale = create_scale(file, free_scale_path(file, path, label.name), label, stream.axes[axis].length);
    check(H5DSattach_scale(dataset, scale, axis + 1), "attach a dimension scale");
  }
  for (std::size_t i = 0; i < attributes.size(); ++i) attributes[i].values.write_to(created[i]);
}

}  // namespace

std::string empty_file(const Stream& stream, const std::string& path) {
  const Lock lock;
  const Handle file = create_file_in_memory(H5P_DEFAULT);
  create_described_dataset(file, stream, path);
  return bytes_of_file(file);
}

}  // namespace millrace::hdf5
