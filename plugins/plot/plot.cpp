#include "plot/plot.hpp"

#include "lib/description/utc.hpp"

namespace millrace {

bool is_in_db(const PlotParams& params, const Stream& stream) {
  if (params.is_db && stream.dtype.is_complex())
    throw ParamError("db", "db is for real values, and has no effect on complex ones; leave it out");
  return !stream.dtype.is_complex() && params.is_db.value_or(stream.value_unit == MR_UNIT_DECIBELS);
}

AxisRange time_measure(double rate) {
  return rate > 0 ? AxisRange{0, 1, "Time", "s"} : AxisRange{0, 1, "Frame", "", true};
}

std::string utc_text(std::int64_t ns) { return format_utc(ns).substr(0, 23).replace(10, 1, " ") + " UTC"; }

}  // namespace millrace
