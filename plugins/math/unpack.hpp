// Decodes the tiles that encoding.hpp describes.
#pragma once

#include <millrace/stage/description.hpp>

#include "lib/dsp/element.hpp"
#include "lib/formats/encoding.hpp"

namespace millrace {

// Each of these gives value `index` of a run, as Result.

template <class T>
struct Moved {
  using Result = T;
  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    return reinterpret_cast<const T*>(run)[index];
  }
};

template <class T>
struct Swapped {
  using Result = T;
  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    T value = reinterpret_cast<const T*>(run)[index];
    // Compilers know this for a byte swap.
    T result = 0;
    for (unsigned byte = 0; byte < sizeof(T); ++byte, value >>= 8U)
      result = static_cast<T>(result << 8U | (value & 0xffU));
    return result;
  }
};

/// Either whole bytes, or at most 32 bits.
struct Field {
  int bits;
  bool big_endian;

  MILLRACE_ANYWHERE std::uint64_t operator()(const std::uint8_t* run, std::int64_t index) const {
    const std::int64_t first = index * bits;
    const int skipped = static_cast<int>(first & 7);
    const int bytes = (skipped + bits + 7) >> 3;
    std::uint64_t word = 0;
    for (int i = 0; i < bytes; ++i) word = word << 8U | run[(first >> 3) + (big_endian ? i : bytes - 1 - i)];
    return word >> (big_endian ? 8 * bytes - skipped - bits : skipped) & ((std::uint64_t{1} << bits) - 1);
  }
};

template <class T>
struct Widened {
  using Result = T;
  Field field;
  std::uint64_t sign;  ///< The bit to extend, or 0.
  int shift;

  MILLRACE_ANYWHERE T operator()(const std::uint8_t* run, std::int64_t index) const {
    return static_cast<T>(((field(run, index) ^ sign) - sign) << shift);
  }
};

struct LookedUp {
  using Result = float;
  Field field;
  const float* levels;

  MILLRACE_ANYWHERE float operator()(const std::uint8_t* run, std::int64_t index) const {
    return levels[field(run, index)];
  }
};

/// Where a frame's values lie in a tile. A value is an element or a component, as the decoder takes them.
struct Tiling {
  std::int64_t tile, frame_bytes, planes;
  std::int64_t values, cell_values, element_values;
  std::int64_t last_axis, rows;  ///< A stored frame is [rows, last_axis], and the stream's is its transpose.
  std::int64_t cell_bits;
  bool masked;

  struct Origin {
    std::int64_t plane, within;
  };

  /// Values then lie in the order that they are wanted in.
  MILLRACE_ANYWHERE bool is_flat() const { return tile == 1 && last_axis == 1; }

  MILLRACE_ANYWHERE Origin origin(std::int64_t value) const {
    const std::int64_t element = value / element_values;
    const std::int64_t stored = (element % rows * last_axis + element / rows) * element_values + value % element_values;
    return {stored / cell_values, stored % cell_values};
  }

  /// Of frame `t` of a tile that has `frames`.
  template <class Decoder>
  MILLRACE_ANYWHERE typename Decoder::Result decode(const Decoder& decoder, const std::uint8_t* data,
                                                    std::int64_t frames, std::int64_t t, Origin from) const {
    const std::int64_t cell = from.plane * frames + t;
    const std::int64_t flag = planes * frames * cell_bits + cell;
    if (masked && (data[flag >> 3] >> (flag & 7) & 1) == 0) return {};
    return decoder(data, cell * cell_values + from.within);
  }
};

class Unpack {
 public:
  void describe(Description& stage) {
    stage.stateless().help("Turns samples as they were stored into a stream.");
    stage.param("stored", encoding_.stored.code, "");
    stage.param("planes", encoding_.planes, "");
    stage.param("tile", encoding_.tile, "");
    stage.param("last_axis_first", encoding_.last_axis_first, "");
    stage.param("keeps_counts", encoding_.keeps_counts, "");
    stage.param("masked", encoding_.masked, "");
    stage.param("levels", levels_given_, "");
  }

  void configure(Setup& setup) {
    for (const Value& level : levels_given_.items()) encoding_.levels.push_back(static_cast<float>(level.real()));
    Stream stream = setup.output();
    if (stream.dtype.is_complex() && !encoding_.stored.is_complex()) {
      stream.dtype = stream.dtype.real();
      stream.axes.push_back({2, {}});
    }
    dtype_ = stream.dtype;
    const Encoding& from = encoding_;
    const std::int64_t each = from.stored == dtype_ ? 1 : dtype_.components();
    const std::int64_t values = stream.elements() * each;
    tiling_ = {from.tile,
               from.frame_bytes(stream),
               from.planes,
               values,
               values / from.planes,
               each,
               from.last_axis_first,
               stream.elements() / from.last_axis_first,
               from.cell_bits(stream),
               from.masked};
    setup.steps(from.tile, from.tile).tail(Tail::trim);
  }

  void start(Start& start) {
    if (!encoding_.levels.empty()) levels_ = start.upload(encoding_.levels);
  }

 protected:
  template <class Body>
  void with_decoder(Body body) const {
    const Dtype stored = encoding_.stored;
    const Field field{stored.bits(), stored.is_big_endian()};
    if (levels_ != nullptr) return body(LookedUp{field, levels_});
    if (stored == dtype_) return with_opaque_type(dtype_, [&]<class T>(T) { body(Moved<T>{}); });
    with_opaque_type(dtype_.real(), [&]<class T>(T) {
      if constexpr (std::is_integral_v<T>) {
        if constexpr (sizeof(T) > 1) {
          if (stored.bits() == dtype_.bits()) return body(Swapped<T>{});
        }
        const std::uint64_t sign = stored.is_unsigned() ? 0 : std::uint64_t{1} << (stored.bits() - 1);
        body(Widened<T>{field, sign, encoding_.keeps_counts ? 0 : dtype_.bits() - stored.bits()});
      }
    });
  }

  Tiling tiling_{};

 private:
  Encoding encoding_;
  Value levels_given_;
  Dtype dtype_;
  const float* levels_ = nullptr;
};

}  // namespace millrace
