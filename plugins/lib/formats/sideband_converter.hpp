// Converts a lower sideband or an off-centre band for formats that cannot describe one: SigMF and WAV.
#pragma once

#include <millrace/stage/setup.hpp>
#include <string>
#include <string_view>

namespace millrace {

/// Turns samples into what other programs assume all samples to be: an upper sideband, which if complex is centred on 0
/// Hz.
class SidebandConverter {
 public:
  explicit SidebandConverter(const Stream& stream);

  /// The centre frequency after the conversion, given that before it; 0 if unknown.
  double center(double center_frequency, double frame_rate) const;
  /// Tells the user what is changed, if anything is.
  void start(Start& start, const char* format);
  /// Converts frames, as FormatWriter::encode does. `stored` is their dtype, which may have the other sign convention
  /// than the stream's.
  std::string_view encode(std::string_view frames, std::int64_t position, Dtype stored);

 private:
  template <class T>
  std::int64_t flip(T* values, std::int64_t frames, std::int64_t position) const;
  template <class T>
  std::int64_t rotate(T* values, std::int64_t frames, std::int64_t position) const;

  Dtype dtype_;
  bool is_symmetric_;        ///< Zero lies between two codes, as 127.5 does in cu8.
  std::int64_t components_;  ///< The number of real values in a frame.
  bool is_mirrored_ = false;
  double shift_ = 0;  ///< How far the spectrum is first moved down, as a share of the rate.
  Counter clipped_;
  std::string encoded_;
};

}  // namespace millrace
