#include "lib/dsp/normalize/normalize_cpu.hpp"

#include <millrace/stage.hpp>

#include "astronomy/normalize.hpp"
#include "lib/dsp/vectorise.hpp"

namespace millrace {
namespace {

struct NormalizeCpu : Normalize {
  void process(CpuBlock block) const {
    const std::optional taken = has_gaps(block.input()) ? std::optional(mark_taken(block)) : std::nullopt;
    const std::int64_t frames = block.input().frames;
    const std::int64_t elements = stream_.elements();
    with_float_type(stream_.dtype, [&]<class T>(T) {
      StripNormalizer<T> strips(block.in<T>().data(), block.out<T>().data(), elements, taken ? &*taken : nullptr);
      vectorised([&] {
        for (std::int64_t first = 0; first < frames; first += count_) {
          for (std::int64_t left = 0; left < elements; left += StripNormalizer<T>::most_elements)
            strips.run(first, std::min(first + count_, frames), left);
        }
      });
    });
  }
};

}  // namespace

MILLRACE_STAGE("normalize", NormalizeCpu)

}  // namespace millrace
