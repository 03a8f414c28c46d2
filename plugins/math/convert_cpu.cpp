#include <millrace/stage.hpp>

#include "lib/dsp/vectorise.hpp"
#include "math/convert.hpp"

namespace millrace {
namespace {

class ConvertCpu : public Convert {
 public:
  void start(Start& start) {
    if (may_clip()) clipped_ = start.counter("clipped", clipped_warning);
  }

  void process(CpuBlock block) const {
    with_conversion([&]<class From, class To>(Conversion<From, To> convert) {
      const auto in = block.in<From>();
      To* const out = block.out<To>().data();
      std::int64_t clipped = 0;
      if (widens()) {
        for (std::size_t i = 0; i < in.size(); ++i) {
          out[2 * i] = convert(in[i], clipped);
          out[2 * i + 1] = convert.zero();
        }
      } else {
        vectorised([&] { clipped = convert_all(convert, in.data(), out, in.size()); });
      }
      if (clipped > 0) clipped_.add(clipped);
    });
  }

 private:
  template <class From, class To>
  static std::int64_t convert_all(Conversion<From, To> convert, const From* __restrict in, To* __restrict out,
                                  std::size_t count) {
    std::int64_t clipped = 0;
    for (std::size_t i = 0; i < count; ++i) out[i] = convert(in[i], clipped);
    return clipped;
  }

  Counter clipped_;
};

}  // namespace

MILLRACE_STAGE("convert", ConvertCpu)

}  // namespace millrace
