#pragma once

#include "whlfit/io/cache.hpp"
#include "whlfit/io/http.hpp"

#include <cstdint>
#include <functional>
#include <string>

namespace whlfit {

/// Is told the file's name, the bytes so far and the total (0 where unknown).
using Progress = std::function<void(const std::string&, uint64_t, uint64_t)>;

/// What everything that fetches needs.
struct Network {
  Network(Http::Options options, Cache store, Progress observer)
      : http(std::move(options)), cache(std::move(store)), progress(std::move(observer)) {}

  Http http;
  Cache cache;
  Progress progress;
};

}  // namespace whlfit
