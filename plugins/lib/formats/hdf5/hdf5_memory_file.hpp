// The calls of libhdf5 that make a file's header in memory. They need the Lock.
#pragma once

#include <millrace/stage/dtype.hpp>
#include <string>

#include "lib/formats/hdf5/hdf5_handles.hpp"

namespace millrace::hdf5 {

/// It is in the oldest form of the format, and each object lies right after the one that was made before it.
Handle create_file_in_memory(hid_t creation);
std::string bytes_of_file(hid_t file);

/// The properties of a dataset whose bytes do not depend on when it is made.
Handle dataset_creation();
Handle create_unlinked_dataset(hid_t file, hid_t type, hid_t space, hid_t creation);
void link_with_groups(hid_t file, hid_t dataset, const std::string& path);

/// Complex numbers are a compound of r and i.
Handle type_of_samples(Dtype dtype);

}  // namespace millrace::hdf5
