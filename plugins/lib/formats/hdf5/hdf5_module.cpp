// The entry point of formats/hdf5.so.
#include "lib/formats/format_module.hpp"
#include "lib/formats/hdf5/hdf5_reader.hpp"
#include "lib/formats/hdf5/hdf5_writer.hpp"
#include "lib/formats/hdf5/uvh5_writer.hpp"

const millrace::FormatModule millrace_format{
    .open = millrace::open_hdf5, .make_writer = millrace::hdf5_writer, .make_uvh5_writer = millrace::uvh5_writer};
