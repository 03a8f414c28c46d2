// Where each visibility of UVH5's [baseline, channel, polarisation] lies in a frame that correlate has made.
#pragma once

#include <millrace/stage/stream.hpp>
#include <vector>

#include "lib/formats/hdf5/uvh5_array.hpp"

namespace millrace::uvh5 {

/// A visibility's element of the frame is its product's plus its channel's.
struct VisibilityOrder {
  struct Product {
    std::int64_t element;
    /// What the imaginary part is multiplied by: -1 to conjugate, and 0 in an autocorrelation.
    float imaginary_sign;
  };
  struct Channel {
    std::int64_t element;
    double offset_hz;  ///< From the centre frequency.
  };

  /// Throws if the frames are not the products of the array's inputs in channels of known frequency.
  VisibilityOrder(const Stream& stream, const Array& array);

  /// The two antennas of each baseline, in the order of numpy.triu_indices.
  std::vector<std::int32_t> first_antennas;
  std::vector<std::int32_t> second_antennas;
  std::vector<std::int64_t> polarizations;  ///< As AIPS numbers them.
  std::vector<Product> products;            ///< [baseline, polarisation]
  std::vector<Channel> channels;            ///< Rising.
  double channel_width = 0;
};

}  // namespace millrace::uvh5
