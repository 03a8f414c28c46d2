#include <millrace/stage.hpp>

#include "lib/dsp/vector_math.hpp"
#include "lib/dsp/vectorise.hpp"
#include "lib/gaps/erase.hpp"
#include "math/elementwise.hpp"

namespace millrace {
namespace {

struct PowerCpu : Power {
  void process(CpuBlock block) const {
    with_float_type(dtype_, [&]<class T>(T) {
      vectorised([&] { apply(block.in<T>().data(), block.out<RealOf<T>>().data(), std::ssize(block.in<T>())); });
    });
    if (db_ && has_gaps(block.output())) erase_lost(block, out_.shape());
  }

  template <class T>
  void apply(const T* __restrict in, RealOf<T>* __restrict out, std::int64_t count) const {
    for (std::int64_t i = 0; i < count; ++i) out[i] = power_of(in[i]);
    if (!db_) return;
    for (std::int64_t i = 0; i < count; ++i) out[i] = 10 * std::log10(out[i]);
  }
};

/// The phase is worked out afresh at multiples of the table's length, and comes from the table in between.
class MixCpu : public Mix {
 public:
  void start(Start& start) {
    table_ = start.allocate<Complex<double>>(table_length);
    fill_table();
  }

  void change(Change& change) {
    Mix::change(change);
    fill_table();
  }

  void process(CpuBlock block) const {
    check_shift(block);
    with_float_type(dtype_, [&]<class T>(T) {
      using Out = Complex<RealOf<T>>;
      const mr_port& in = block.input();
      for (std::int64_t done = 0; done < in.frames;) {
        const std::int64_t skip = (in.position + done) % table_length;
        const std::int64_t frames = std::min(table_length - skip, in.frames - done);
        const Out base = phase_.phasor<RealOf<T>>(in.position + done - skip);
        vectorised([&] {
          rotate(block.in<T>().data() + done * elements_, block.out<Out>().data() + done * elements_, base,
                 static_cast<const Out*>(table_) + skip, frames);
        });
        done += frames;
      }
    });
  }

 private:
  static constexpr std::int64_t table_length = 1024;

  void fill_table() {
    const Phase phase = from_zero();
    with_float_type(dtype_, [&]<class T>(T) {
      for (std::int64_t i = 0; i < table_length; ++i)
        static_cast<Complex<RealOf<T>>*>(table_)[i] = phase.phasor<RealOf<T>>(i);
    });
  }

  template <class T, class Out>
  void rotate(const T* __restrict in, Out* __restrict out, Out base, const Out* __restrict table,
              std::int64_t frames) const {
    const std::int64_t elements = elements_;
    if (elements == 1) {
      for (std::int64_t i = 0; i < frames; ++i) out[i] = base * table[i] * in[i];
      return;
    }
    for (std::int64_t frame = 0; frame < frames; ++frame) {
      const Out phasor = base * table[frame];
      for (std::int64_t i = frame * elements; i < (frame + 1) * elements; ++i) out[i] = phasor * in[i];
    }
  }

  void* table_ = nullptr;
};

}  // namespace

MILLRACE_STAGE("power", PowerCpu)
MILLRACE_STAGE("mix", MixCpu)

}  // namespace millrace
