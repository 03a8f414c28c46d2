// The rows of a PSRFITS file's SUBINT table: where they lie, and what is in each.
#pragma once

#include <cstdint>
#include <span>

#include "lib/io/byte_input.hpp"

namespace millrace {

/// A column of a FITS binary table, whose numbers are big-endian.
struct FitsColumn {
  std::int64_t offset = 0;  ///< In a row.
  std::int64_t count = 0;   ///< 0 if the table has no such column. Bits count as the bytes that they fill.
  int width = 1;            ///< In bytes.
  bool is_float = false;
  double scale = 1;  ///< TSCAL
  double zero = 0;   ///< TZERO
};

struct PsrfitsRows {
  std::int64_t begin = 0;  ///< The first row's offset in the file.
  std::int64_t row_bytes = 0;
  std::int64_t row_frames = 0;
  std::int64_t polarisations = 1;
  std::int64_t channels = 1;
  int bits = 8;
  bool is_signed = false;  ///< Of samples in a column of bytes.
  bool has_low_bits_first = false;
  double zero = 0;  ///< ZERO_OFF
  FitsColumn data;
  FitsColumn scales;
  FitsColumn offsets;
  FitsColumn weights;

  std::int64_t frame_values() const { return polarisations * channels; }
  /// Reads the first of a row's numbers in a column of floats. Those that it lacks repeat the ones that it has.
  void read(ByteInput& file, std::int64_t row, const FitsColumn& column, std::span<double> values) const;
};

}  // namespace millrace
