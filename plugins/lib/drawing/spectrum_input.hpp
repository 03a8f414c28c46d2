#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lib/dsp/frequency_axis.hpp"

namespace millrace {

/// Makes plot_sink's input into powers: a spectrum for each panel, by rising frequency.
class SpectrumInput {
 public:
  void describe(Description& stage);
  /// Samples get an fft in front.
  void configure(Setup& setup);
  void start();

  /// The frames that follow lie in this gap, or if it is null, in none.
  void set_gap(const mr_mark* gap);
  void load(const void* frame);
  std::span<const double> powers() const { return powers_; }
  /// Of each power; empty if nothing was lost.
  std::span<const float> shares() const { return shares_; }
  /// Negative values are no power, so they are shown as they are.
  bool are_powers() const { return !has_negative_ || *is_db_; }

  const Stream& stream() const { return stream_; }
  bool is_of_samples() const { return is_of_samples_; }
  std::int64_t panels() const { return stream_.elements() / bins(); }
  std::int64_t bins() const { return stream_.axes[axis_].length; }
  std::string panel_name(std::int64_t panel) const;

  /// If not, what follows counts bins in place of hertz.
  bool has_frequencies() const;
  double bin_width() const { return std::abs(order_.step); }
  /// Where a panel's lowest bin begins, from the centre frequency.
  double low_edge(std::int64_t panel) const;

 private:
  Stream insert_stages(Setup& setup);

  std::optional<std::int64_t> size_;
  Value window_;
  std::optional<bool> is_db_;

  Stream stream_;
  bool is_of_samples_ = false;
  bool is_one_sided_ = false;
  int axis_ = 0;
  OrderedBins order_;

  std::vector<std::int64_t> element_of_;  ///< For each power, its place in the frame.
  std::vector<double> gains_;             ///< Likewise, its factor, if the input is samples.
  std::vector<double> powers_;
  std::vector<float> shares_;
  bool has_negative_ = false;
};

}  // namespace millrace
