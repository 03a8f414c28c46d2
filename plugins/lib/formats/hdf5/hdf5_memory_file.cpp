#include "lib/formats/hdf5/hdf5_memory_file.hpp"

namespace millrace::hdf5 {

Handle create_file_in_memory(hid_t creation) {
  const Handle access(H5Pcreate(H5P_FILE_ACCESS), "make a property list");
  check(H5Pset_fapl_core(access, 64 << 10, false), "keep a file in memory");
  check(H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_LATEST), "use the oldest format");
  check(H5Pset_meta_block_size(access, 0), "pack metadata");
  check(H5Pset_small_data_block_size(access, 0), "pack data");
  // The library would load a file of this name if there were one.
  return {H5Fcreate("/dev/null/header", H5F_ACC_TRUNC, creation, access), "create a file"};
}

std::string bytes_of_file(hid_t file) {
  check(H5Fflush(file, H5F_SCOPE_LOCAL), "complete a header");
  std::string bytes(check(H5Fget_file_image(file, nullptr, 0), "measure a header"), '\0');
  check(H5Fget_file_image(file, bytes.data(), bytes.size()), "copy a header");
  return bytes;
}

Handle dataset_creation() {
  Handle creation(H5Pcreate(H5P_DATASET_CREATE), "make a property list");
  check(H5Pset_obj_track_times(creation, false), "leave out time stamps");
  return creation;
}

Handle create_unlinked_dataset(hid_t file, hid_t type, hid_t space, hid_t creation) {
  return {H5Dcreate_anon(file, type, space, creation, H5P_DEFAULT), "create a dataset"};
}

void link_with_groups(hid_t file, hid_t dataset, const std::string& path) {
  const Handle creation(H5Pcreate(H5P_LINK_CREATE), "make a property list");
  check(H5Pset_create_intermediate_group(creation, 1), "create groups");
  check(H5Olink(dataset, file, path.c_str(), creation, H5P_DEFAULT), "name a dataset");
}

Handle type_of_samples(Dtype dtype) {
  const hid_t integer = dtype.is_unsigned() ? H5T_STD_U8LE : H5T_STD_I8LE;
  const hid_t floating = dtype.bits() == 32 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  Handle part(H5Tcopy(dtype.is_float() ? floating : integer), "make a type");
  if (!dtype.is_float()) check(H5Tset_precision(part, dtype.bits()), "make a type");
  if (!dtype.is_complex()) return part;
  Handle pair(H5Tcreate(H5T_COMPOUND, dtype.bytes()), "make a type");
  check(H5Tinsert(pair, "r", 0, part), "make a type");
  check(H5Tinsert(pair, "i", dtype.bytes() / 2, part), "make a type");
  return pair;
}

}  // namespace millrace::hdf5
