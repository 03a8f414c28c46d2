// Parameters and shape rules of power and mix.
#pragma once

#include <millrace/stage/block.hpp>
#include <millrace/stage/change.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "lib/dsp/phase.hpp"
#include "lib/dsp/tuning.hpp"

namespace millrace {

class Power {
 public:
  void describe(Description& stage) {
    stage.replayable().elementwise().help(
        "The squared magnitude of each element. That of samples in time has no centre frequency; a spectrum keeps its "
        "frequencies.");
    stage.param("db", db_, "Give 10 log10 of it.");
  }

  void configure(Setup& setup) {
    Stream stream = setup.input_as(setup.input().dtype.floating());
    dtype_ = stream.dtype;
    if (stream.value_unit == MR_UNIT_DECIBELS && !dtype_.is_complex()) {
      fail(
          "its input is in dB, and the square of that means nothing; leave this stage out, or go back to power with "
          "{type: map, expr: 10 ** (x / 10)}");
    }
    stream.dtype = dtype_.real();
    if (stream.value_unit != MR_UNIT_COUNTS) stream.value_unit = MR_UNIT_NONE;
    if (db_) stream.value_unit = MR_UNIT_DECIBELS;
    remove_carrier(stream, has_frequency_axis(stream));
    setup.output(out_ = stream);
    setup.declare("power", db_ ? "{db: true}" : "");
  }

 protected:
  bool db_ = false;
  Stream out_;
  Dtype dtype_;
};

class Mix {
 public:
  void describe(Description& stage) {
    stage.stateless().elementwise().help(
        "Shifts the spectrum: x[n] * exp(2 pi j * frequency * n / rate), with n counted from the stream's start. The "
        "result is complex, and its centre frequency is lower by as much, or for a lower sideband higher.");
    stage
        .param("frequency", frequency_,
               "How far up to shift; -f brings a signal at f in the samples to zero. If the stream has a centre "
               "frequency, f must lie in its band. The phase follows it and the rate, as doubles, "
               "exactly. After a change, it goes on from where it was.")
        .unit("Hz")
        .required()
        .live();
  }

  void configure(Setup& setup) {
    Stream stream = setup.input_as(setup.input().dtype.floating());
    if (stream.frame_rate <= 0) fail("mix needs the stream's rate; give the source a sample_rate");
    dtype_ = stream.dtype;
    elements_ = stream.elements();
    in_ = stream;
    refuse_shift_beyond_band(in_);
    applied_ = frequency_;
    phase_ = from_zero();
    stream.dtype = dtype_.complex();
    if (stream.value_unit == MR_UNIT_DECIBELS) stream.value_unit = MR_UNIT_NONE;
    move_center(stream, -sideband_sign(in_) * frequency_);
    // The usual band counts as lying round the new centre. Any other is known by its edges, which move.
    if (stream.band_offset != 0) stream.band_offset += frequency_ / stream.frame_rate;
    setup.output(stream);
  }

  void change(Change& change) {
    refuse_shift_beyond_band(in_);
    phase_ = from_zero().after(phase_, change.position());
    change.retune(sideband_sign(in_) * (std::exchange(applied_, frequency_) - frequency_));
  }

 protected:
  Phase from_zero() const { return {frequency_, in_.frame_rate}; }
  /// A source may tell its centre frequency only as it runs, as VITA 49 does.
  void check_shift(const Block& block) const {
    if (is_in_band(in_, -frequency_) || block.input().timebase == nullptr) return;
    Stream now = in_;
    now.center_frequency = block.timebase().center_frequency;
    refuse_shift_beyond_band(now);
  }

  Dtype dtype_;
  std::int64_t elements_ = 1;
  Phase phase_;

 private:
  /// It would alias, and the new centre frequency would be one that the samples do not hold.
  void refuse_shift_beyond_band(const Stream& in) const {
    if (!is_tuned(in) || is_in_band(in, -frequency_)) return;
    // Most often it is the frequency to be tuned to.
    const double wanted = std::abs(frequency_);
    const std::string advice =
        covers(in, wanted) ? text("so to tune to ", in_hertz(wanted), " give ", in_hertz(-offset_of(in, wanted)))
                           : text("from ", in_hertz(-(in.band_offset + 0.5) * in.frame_rate), " to ",
                                  in_hertz((0.5 - in.band_offset) * in.frame_rate));
    throw ParamError("frequency", "a shift of ", in_hertz(frequency_), " is beyond the stream's band, ", band_of(in),
                     "; frequency is an offset from the centre at ", in_hertz(in.center_frequency), ", ", advice);
  }

  double frequency_ = 0;
  double applied_ = 0;
  Stream in_;
};

}  // namespace millrace
