// The parameters and shape rules of the iir stage.
#pragma once

#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/configure/planned_rate.hpp"
#include "lib/dsp/iir/butterworth.hpp"

namespace millrace {

class Iir {
 public:
  void describe(Description& stage);

 protected:
  static constexpr const char* broken_name = "samples_not_finite";
  static constexpr const char* broken_warning =
      "some samples were NaN or infinite; each was passed over, and its own result is NaN";

  /// The part of configure that is the same on the CPU and the GPU.
  void configure_output(Setup& setup);
  /// Marks the results that still ring from a gap or a capture.
  void mark_ringing(const Block& block) const;

  std::int64_t columns() const { return stream_.elements() * stream_.dtype.components(); }
  /// The doubles that the filter's state takes.
  std::int64_t state_size() const { return 2 * std::ssize(sections_) * columns(); }

  Stream stream_;
  Shape shape_;
  std::vector<IirSection> sections_;
  PlannedRate planned_rate_;

 private:
  void load_sections(Setup& setup);
  std::optional<std::int64_t> frames_in(const char* name, std::optional<double> seconds) const;
  void design(const char* name, IirBand band, const std::vector<double>& edges);

  Value sos_;
  std::optional<double> lowpass_, highpass_;
  Value bandpass_, bandstop_;
  Defaulted<int> order_{4};
  std::optional<double> recovery_, loss_recovery_;
  std::int64_t settling_ = 0;
  std::optional<std::int64_t> settling_after_loss_;
  Host host_;
};

}  // namespace millrace
