#include "lib/packets/protocols/spead_format.hpp"

#include "lib/packets/protocols/spead_header.hpp"

namespace millrace {
namespace {

std::uint32_t item_id(const Value& item) {
  constexpr std::int64_t most = (1 << 23) - 1;
  if (item.integer() <= spead::stream_control || item.integer() > most)
    item.reject(item.key(), " must be an item ID from 7 to 0x7fffff, such as 0x4300, not ", item.text());
  return static_cast<std::uint32_t>(item.integer());
}

}  // namespace

void SpeadFormat::read_param(const Value& items) {
  if (!items) fail("protocol: spead needs the ID of the item that has the samples, as in items: {data: 0x4300}");
  if (!items.is_map()) items.reject("expected a map, such as {data: 0x4300, time: 0x1600, stream: 0x4101}");
  for (const Value& item : items.items()) {
    if (item.key() == "data") {
      data = item_id(item);
    } else if (item.key() == "time") {
      time = item_id(item);
    } else if (item.key() == "stream") {
      stream = item_id(item);
    } else {
      items.reject("unknown key '", item.key(), "'; it has data, time and stream");
    }
  }
  if (data == 0) items.reject("it needs data, the ID of the item that has the samples");
  if (time == data || stream == data || (time && time == stream)) items.reject("each item needs an ID of its own");
}

}  // namespace millrace
