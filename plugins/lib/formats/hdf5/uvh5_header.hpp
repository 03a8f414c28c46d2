// The datasets of a UVH5 file that do not grow with time.
#pragma once

#include "lib/formats/hdf5/hdf5_handles.hpp"
#include "lib/formats/hdf5/uvh5_order.hpp"

namespace millrace::uvh5 {

/// `stretch` is the factor by which channels are wider than `order` says. It needs the Lock.
void add_constants(hid_t file, const Stream& stream, const Array& array, const VisibilityOrder& order, double stretch);

}  // namespace millrace::uvh5
