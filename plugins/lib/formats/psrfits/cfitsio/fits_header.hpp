// The header of one unit of a FITS file, as CFITSIO parses it.
#pragma once

#include <fitsio.h>

#include <memory>
#include <optional>
#include <string>

#include "lib/formats/psrfits/psrfits_rows.hpp"

namespace millrace {

/// The library is given the header's bytes and no path, since it would take parts of a path for commands, and open
/// other files or addresses by them.
class FitsHeader {
 public:
  static constexpr std::int64_t block_bytes = 2880;

  /// Of the unit that starts at this byte.
  FitsHeader(ByteInput& file, std::int64_t offset);
  FitsHeader(const FitsHeader&) = delete;
  FitsHeader& operator=(const FitsHeader&) = delete;
  ~FitsHeader();

  /// Where the unit's data starts, and where the next unit does.
  std::int64_t data_begin() const { return data_begin_; }
  std::int64_t end() const { return end_; }

  /// These two take a key that has no value, or *, for one that is missing.
  std::string word(const char* key) const;
  std::optional<double> number(const char* key) const;
  /// Throws unless it is there and in the range, or there is a fallback.
  std::int64_t count(const char* key, std::int64_t min, std::int64_t max,
                     std::optional<std::int64_t> fallback = {}) const;
  /// Of a binary table. Throws unless it is missing, or has numbers that lie within the row.
  FitsColumn column(const std::string& name) const;

 private:
  std::string image_;
  /// The library keeps the addresses of these two.
  void* image_data_ = nullptr;
  std::size_t image_bytes_ = 0;
  fitsfile* unit_ = nullptr;
  std::int64_t data_begin_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace millrace
