// Parameters and shape rules of power and mix.
#pragma once

#include <millrace/stage/change.hpp>
#include <millrace/stage/description.hpp>
#include <millrace/stage/setup.hpp>

#include "numeric/phase.hpp"

namespace millrace {

class Power {
 public:
  void describe(Description& stage) {
    stage.replayable().elementwise().help("The squared magnitude of each element.");
    stage.param("db", db_, "Give 10 log10 of it.");
  }

  void configure(Setup& setup) {
    Stream stream = setup.input_as(setup.input().dtype.floating());
    dtype_ = stream.dtype;
    stream.dtype = dtype_.real();
    stream.value_unit = db_ ? MR_UNIT_DECIBELS : MR_UNIT_NONE;
    setup.output(stream);
    setup.declare("power", db_ ? "{db: true}" : "");
  }

 protected:
  bool db_ = false;
  Dtype dtype_;
};

class Mix {
 public:
  void describe(Description& stage) {
    stage.stateless().elementwise().help(
        "Shifts the spectrum: x[n] * exp(2 pi j * frequency * n / rate), with n counted from the stream's start. The "
        "result "
        "is complex, and its centre frequency is lower by as much.");
    stage
        .param("frequency", frequency_,
               "How far up to shift; -f brings a signal at f to zero. The phase follows it and the rate, as doubles, "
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
    rate_ = stream.frame_rate;
    applied_ = frequency_;
    phase_ = from_zero();
    stream.dtype = dtype_.complex();
    stream.center_frequency -= frequency_;
    setup.output(stream);
  }

  void change(Change& change) {
    phase_ = from_zero().after(phase_, change.position());
    change.retune(std::exchange(applied_, frequency_) - frequency_);
  }

 protected:
  Phase from_zero() const { return {frequency_, rate_}; }

  Dtype dtype_;
  std::int64_t elements_ = 1;
  Phase phase_;

 private:
  double frequency_ = 0;
  double applied_ = 0;
  double rate_ = 0;
};

}  // namespace millrace
