// The add_sweep stage: lengthens the events of a burst search, so that they cover all of the data that they came from.
#include <millrace/stage.hpp>
#include <millrace/stage/events.hpp>

#include "lib/description/stage_meta.hpp"
#include "lib/dsp/dispersion.hpp"

namespace millrace {
namespace {

class AddSweep {
 public:
  void describe(Description& stage) {
    stage.help(
        "Adds to each event's duration the time that a burst of its dm takes to cross the band, and its boxcar's "
        "width. "
        "A gate behind it then keeps the whole burst. It takes the events that cluster gives behind dedisperse.");
    stage.param("band", band_, "[low, high] in Hz; that of the dedisperse in front if not given.");
  }

  void configure(Setup& setup) {
    const Stream events = setup.input();
    const std::optional<int> duration = find_column(events, "duration");
    const std::optional<int> dm = find_column(events, "dm");
    if (!duration || !dm || events.dtype != dtype_of<double>())
      fail("it needs events in f64 with the columns duration and dm; put it behind dedisperse, detect and cluster");
    const Stream& searched = events.searched ? *events.searched : events;
    if (searched.frame_rate <= 0)
      fail("the frames that its events were found in have no rate; give them a sample_rate");
    const auto [low, high] = band_of(searched);
    duration_ = *duration;
    dm_ = *dm;
    width_ = find_column(events, "width");
    columns_ = events.elements();
    seconds_per_dm_ = dispersion_delay(1, low) - dispersion_delay(1, high);
    frame_s_ = 1 / searched.frame_rate;
    setup.variable().follows_progress();
  }

  void process(CpuBlock block) const {
    const std::span<double> rows = block.out<double>().first(block.in<double>().size());
    std::ranges::copy(block.in<double>(), rows.begin());
    for (std::size_t at = 0; at < rows.size(); at += columns_) {
      const double more = rows[at + dm_] * seconds_per_dm_ + (width_ ? rows[at + *width_] * frame_s_ : 0);
      if (more > 0) rows[at + duration_] += more;
    }
    block.produced(block.input().frames);
    // Events only grow, so they still cover what was promised.
    block.output_progress().promised = block.progress().promised;
  }

 private:
  DedispersedBand band_of(const Stream& searched) const {
    if (!band_) {
      if (const std::optional<DedispersedBand> known = dedispersed_band(searched)) return *known;
      fail("its events do not come from a dedisperse stage, so it needs a band, such as [1200 MHz, 1600 MHz]");
    }
    const std::vector<Value> edges = band_.items();
    if (!band_.is_list() || edges.size() != 2 || edges[0].real("Hz") <= 0 || edges[0].real("Hz") > edges[1].real("Hz"))
      band_.reject("expected [low, high] above 0 Hz, such as [1200 MHz, 1600 MHz]");
    return {edges[0].real("Hz"), edges[1].real("Hz")};
  }

  Value band_;
  std::size_t columns_ = 0;
  int duration_ = 0, dm_ = 0;
  std::optional<int> width_;
  double seconds_per_dm_ = 0;
  double frame_s_ = 0;
};

}  // namespace

MILLRACE_STAGE("add_sweep", AddSweep)

}  // namespace millrace
