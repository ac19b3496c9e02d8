#include "whlfit/gather/image/manifest.hpp"

#include "whlfit/base/digest.hpp"
#include "whlfit/base/error.hpp"
#include "whlfit/base/json.hpp"
#include "whlfit/base/text.hpp"
#include "whlfit/rules/knowledge.hpp"

#include <fmt/format.h>

#include <array>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace whlfit {
namespace {

constexpr size_t k_most_layers = 256;
constexpr int k_most_indexes = 4;

/// Empty for a processor that whlfit has no rules for.
std::string arch_named(const std::string& name) {
  return Knowledge::images()["architectures"][name].text();
}

/// Anything but a shell or a Python that waits for input may set things up first.
bool may_change_environment(const Strings& words) {
  constexpr std::array k_plain{"sh", "bash", "/bin/sh", "/bin/bash", "python", "python3"};
  return words.size() > 1 || (words.size() == 1 && !has(k_plain, words[0]));
}

/// From "sha256:...".
std::string digest_in(const JsonView& json) {
  const auto text = json.required_text();
  const auto [kind, digest] = cut(text, ":");
  if (kind != "sha256" || !is_sha256(digest)) {
    json.fail("must be a SHA-256 digest");
  }
  return lower(digest);
}

}  // namespace

Blob blob_in(const JsonView& descriptor) {
  Blob blob{digest_in(descriptor["digest"])};
  if (descriptor["size"].present()) {
    blob.size = descriptor["size"].number();
  }
  return blob;
}

void require_digest(const Blob& blob, std::string_view content) {
  if (const auto actual = sha256(content); actual != blob.digest) {
    fail_unreadable(fmt::format("the image's document {} has the wrong digest: it is sha256:{}",
                                blob.name(), actual));
  }
}

std::map<std::string, std::string> variables_in(const JsonView& list) {
  std::map<std::string, std::string> variables;
  for (const auto& line : list.texts()) {
    const auto [name, value] = cut(line, "=");
    variables[std::string(name)] = value;
  }
  return variables;
}

ImageSettings read_settings(const JsonView& configuration) {
  if (!configuration["rootfs"].present()) {
    fail_unreadable("it is not a container image: its configuration names no file system");
  }
  const auto system = configuration["os"].text();
  const auto processor = configuration["architecture"].text();
  if ((!system.empty() && system != "linux") ||
      (!processor.empty() && arch_named(processor).empty())) {
    fail_unreadable(fmt::format(
        "the image is for {:.40}/{:.40}, and whlfit reads only linux/amd64 and linux/arm64", system,
        processor));
  }
  const auto own = configuration["config"];
  auto command = own["Entrypoint"].texts();
  append(command, own["Cmd"].texts());
  // Docker puts a shell in front of a command that is not written as a list.
  const auto typed = command.size() > 2 && command[1] == "-c" ? words(command[2]) : command;
  ImageSettings settings{.arch = arch_named(processor),
                         .variables = variables_in(own["Env"]),
                         .working_folder = own["WorkingDir"].text(),
                         .user = own["User"].text(),
                         .program = typed.empty() ? "" : typed[0],
                         .has_entry_point = may_change_environment(command)};
  for (const auto& digest : configuration["rootfs"]["diff_ids"].items()) {
    settings.tar_digests.push_back(digest_in(digest));
  }
  return settings;
}

JsonView choose_platform(const std::vector<JsonView>& descriptors, const PlatformWish& wish) {
  std::vector<JsonView> usable;
  Strings platforms;
  for (const auto& descriptor : descriptors) {
    const auto system = descriptor["platform"]["os"].text();
    const auto processor = descriptor["platform"]["architecture"].text();
    if (system == "linux" && arch_named(processor) == wish.arch) {
      return descriptor;
    }
    // A builder's attestations are listed as unknown/unknown.
    if (system != "unknown") {
      add_unique(platforms, system + "/" + processor);
    }
    if (system.empty() ||
        (system == "linux" && !arch_named(processor).empty() && !wish.is_required)) {
      usable.push_back(descriptor);
    }
  }
  if (usable.empty()) {
    fail_unreadable(platforms.empty()
                        ? "its index lists no image"
                        : fmt::format("the image exists for {}, and not for Linux on {}",
                                      listed(platforms), wish.arch));
  }
  return usable[0];
}

ImagePlan plan_from(JsonView document, const PlatformWish& wish, const ReadDocument& read) {
  for (int depth = 0; document["manifests"].present(); ++depth) {
    if (depth == k_most_indexes) {
      fail_unreadable(fmt::format("its indexes are nested past the limit of {}", k_most_indexes));
    }
    const auto blob = blob_in(choose_platform(document["manifests"].items(), wish));
    document = JsonView::parse(read(blob, true), "the image's manifest");
  }
  if (document["fsLayers"].present()) {
    throw Error(Error::Kind::unreadable,
                "its manifest is of Docker's first schema, which whlfit does not read",
                "Convert it with `skopeo copy --format v2s2`.");
  }
  if (!document["config"].present()) {
    fail_unreadable("it is not a container image: its manifest names no configuration");
  }
  const auto configuration = blob_in(document["config"]);
  ImagePlan plan{configuration.digest, read_settings(JsonView::parse(read(configuration, false),
                                                                     "the image's configuration"))};
  for (const auto& layer : document["layers"].items()) {
    plan.layers.push_back(blob_in(layer));
  }
  require_all_layers(plan);
  return plan;
}

void require_all_layers(const ImagePlan& plan) {
  if (plan.layers.size() > k_most_layers) {
    fail_unreadable(fmt::format("the image has more than the limit of {} layers", k_most_layers));
  }
  if (plan.layers.size() != plan.settings.tar_digests.size()) {
    fail_unreadable(fmt::format("the image's manifest has {}, and its configuration {}",
                                counted(plan.layers.size(), "layer"),
                                plan.settings.tar_digests.size()));
  }
}

}  // namespace whlfit
