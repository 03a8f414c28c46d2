// An HDF5 file of several datasets that grow together, which is only ever appended to and is valid after each record.
#pragma once

#include <functional>
#include <millrace/stage/stream.hpp>
#include <string>
#include <vector>

#include "lib/formats/hdf5/hdf5_handles.hpp"

namespace millrace::hdf5 {

/// The type that h5py reads as truth values. It needs the Lock.
Handle type_of_truth_values();

/// The file is a header, and then records of one size. A record has one chunk of each dataset, and the nodes of their
/// indexes that have changed with it. Only the header's first page says how many records there are.
class RecordFile {
 public:
  struct Dataset {
    std::string path;
    Dtype dtype;  ///< u8 stands for truth values.
    Shape chunk;  ///< The dataset grows along the first dimension.
  };
  /// A scalar dataset that holds a multiple of the number of records.
  struct Count {
    std::string path;
    std::int64_t per_record;
  };

  RecordFile(std::vector<Dataset> datasets, std::vector<Count> counts, std::int64_t max_records);

  /// Makes the header. `add_constants` is given the file, under the Lock, and must take the same room at each call.
  void describe(const std::function<void(hid_t file)>& add_constants);
  /// The header for that many records, up to the last byte that depends on their number.
  std::string header_start(std::int64_t records) const;
  std::string header(std::int64_t records) const;

  std::int64_t record_bytes() const { return record_bytes_; }
  /// Where a dataset's chunk lies in a record. It is aligned to 8 bytes.
  std::int64_t chunk_offset(std::size_t dataset) const { return places_[dataset].chunk; }
  /// Fills in all but the chunks of the record that has this number in its file.
  void write_indexes(char* record, std::int64_t number) const;

 private:
  struct Place {
    std::int64_t chunk;  ///< In a record, like `nodes`.
    std::int64_t chunk_bytes;
    std::int64_t nodes;
    std::int64_t node_bytes;
    std::size_t length_field = 0;  ///< In the header, like `index_field`.
    std::size_t index_field = 0;
  };

  std::int64_t address_in(std::int64_t record, std::int64_t offset) const {
    return std::ssize(header_) + record * record_bytes_ + offset;
  }
  std::int64_t node_address(std::size_t dataset, std::int64_t record, int level) const {
    return address_in(record, places_[dataset].nodes + level * places_[dataset].node_bytes);
  }
  std::string node(std::size_t dataset, std::int64_t last, int level) const;
  void find_fields();

  std::vector<Dataset> datasets_;
  std::vector<Count> counts_;
  int levels_;
  std::vector<Place> places_;
  std::vector<std::size_t> count_fields_;
  std::int64_t record_bytes_ = 0;
  std::string header_;
  std::size_t counted_bytes_ = 0;
};

}  // namespace millrace::hdf5
