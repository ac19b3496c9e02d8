// For test_stream_ends.py: reads ranges of a zip archive's first member, as parts of a large
// library are read. Each line of input is an offset and a size. Each line of output is the SHA-256
// of that range, and the offset in the archive of the first byte that was needed so far, its
// headers aside.

#include "whlfit/base/digest.hpp"
#include "whlfit/gather/wheel/member.hpp"
#include "whlfit/io/file.hpp"

#include <algorithm>
#include <cstdint>
#include <exception>
#include <iostream>
#include <string_view>

namespace whlfit {

namespace {

class WatchedFile : public FileSource {
 public:
  using FileSource::FileSource;

  std::string_view chunk(uint64_t offset, uint64_t wanted) override {
    earliest = std::min(earliest, offset);
    return FileSource::chunk(offset, wanted);
  }

  uint64_t earliest = 0;
};

void answer_all(const std::string& path) {
  WatchedFile file(path);
  const auto entry = read_zip_directory(file).files.at(0);
  MemberSource member(file, entry, MemberSource::Use::parts);
  file.earliest = file.size();
  for (uint64_t offset = 0, size = 0; std::cin >> offset >> size;) {
    const auto hash = sha256(member.read(offset, size));
    std::cout << hash << ' ' << file.earliest << '\n';
  }
}

}  // namespace

}  // namespace whlfit

int main(int argc, char** argv) {
  if (argc != 2) {
    return 2;
  }
  try {
    whlfit::answer_all(argv[1]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
