#include "lib/formats/psrfits/psrfits_rows.hpp"

#include "lib/formats/binary_fields.hpp"

namespace millrace {

void PsrfitsRows::read(ByteInput& file, std::int64_t row, const FitsColumn& column, std::span<double> values) const {
  const std::int64_t count = std::min(column.count, std::ssize(values));
  if (count == 0) return;
  const std::string bytes = file.bytes(begin + row * row_bytes + column.offset, count * column.width);
  for (std::int64_t i = 0; i < count; ++i) {
    const double stored = column.width == 4 ? load<float>(bytes, 4 * i, true) : load<double>(bytes, 8 * i, true);
    values[i] = stored * column.scale + column.zero;
  }
  for (std::int64_t i = count; i < std::ssize(values); ++i) values[i] = values[i - count];
}

}  // namespace millrace
