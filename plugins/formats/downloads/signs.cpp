#include "downloads/signs.hpp"

#include <algorithm>

#include "common/json_file.hpp"
#include "common/tar.hpp"
#include "common/zip.hpp"
#include "downloads/suspect.hpp"
#include "zt/sdk/hints.hpp"

namespace zt::downloads {
namespace {

bool is_lfs_pointer(const Suspect& it) { return it.starts_with_text("version https://git-lfs"); }

bool is_web_page(const Suspect& it) {
  return (it.starts_with_text("<!doctype html") || it.starts_with_text("<html")) &&
         !it.is_named("*.html *.htm *.md");
}

bool starts_with_zeros(const Suspect& it) { return it.head().starts_with(std::string(16, '\0')); }
// No sound file of these names does, and a provider takes them by their names alone.
bool is_blank(const Suspect& it) {
  return it.is_named("*.json *.distcp *.metadata") && starts_with_zeros(it);
}
bool is_empty(const Suspect& it) { return it.head().empty(); }

// How people name the pieces of a file that they cut with split(1): a mark, then a counter.
bool is_piece(const Suspect& it) {
  return it.is_named("*.part[0-9]*of[0-9]* *-split-[a-z] *.*.0[0-9][0-9] *.*.a[a-z]");
}

std::string joining_command(const Suspect& it) {
  const std::string_view path = it.file().path();
  const std::string_view mark = it.is_named("*-split-[a-z]")          ? "-split-"
                                : it.is_named("*.part[0-9]*of[0-9]*") ? ".part"
                                                                      : ".";
  const std::size_t at = mark == "-split-" ? path.size() - mark.size() - 1 : path.rfind('.');
  return sdk::concat(" cat '", path.substr(0, at), "'", path.substr(at, mark.size()), "* > '",
                     path.substr(0, at), "'");
}

bool is_tensorflow(const Suspect& it) {
  return it.ends_with("\x57\xfb\x80\x8b\x24\x75\x47\xdb") || it.is_named("saved_model.pb") ||
         (it.is_named("*.data-[0-9]*-of-[0-9]* *.meta") && it.lies_beside(it.stem() + ".index")) ||
         it.starts_with_text("model_checkpoint_path:");
}

bool is_orbax(const Suspect& it) {
  return it.head().starts_with("\x0c\xdb\x3a\x2a") || it.head().starts_with("\x0c\xdb\x20\xde") ||
         it.is_named(
             "_checkpoint_metadata ocdbt.process_*/* ocdbt.process_*/d/* "
             "array_metadatas/process_* d/????????????????????????????????") ||
         (it.is_named("_metadata _sharding checkpoint commit_success.txt") &&
          it.lies_beside("manifest.ocdbt"));
}

bool is_torch_export(const Suspect& it) {
  return it.zip_member("/archive_format").starts_with("pt2");
}

bool is_unpacked_torch_file(const Suspect& it) {
  return it.is_named("data.pkl version byteorder .format_version .storage_alignment") &&
         it.lies_beside("data.pkl") && it.lies_beside("data/");
}
bool is_unpacked_storage(const Suspect& it) {
  return it.is_named(".data/serialization_id") ||
         (it.is_named("data/[0-9]*") && !it.is_named("*[!0-9]*"));
}

bool is_before_gguf(const Suspect& it) {
  return it.head().starts_with("tjgg") || it.head().starts_with("fmgg") ||
         it.head().starts_with("lmgg");
}

// The name of the blob that an Ollama manifest gives for the model, after a space; or nothing.
std::string ollama_blob(const Suspect& it) {
  constexpr std::uint64_t largest_manifest = 1U << 20;
  const bool may_be = it.starts_with_text("{") && it.file().length() <= largest_manifest;
  const sdk::Value layers =
      may_be ? common::read_json(it.job(), it.file())["layers"] : sdk::Value();
  for (std::size_t i = 0; i < layers.size(); ++i) {
    if (sdk::text_or(layers.item(i)["mediaType"], "") == "application/vnd.ollama.image.model") {
      std::string digest = sdk::text_or(layers.item(i)["digest"], "");
      std::ranges::replace(digest, ':', '-');
      const std::string_view path = it.file().path();
      const std::size_t store = path.rfind("manifests/");
      return sdk::concat(" ", store < path.size() ? path.substr(0, store) : "", "blobs/", digest);
    }
  }
  return {};
}
bool is_ollama_manifest(const Suspect& it) { return !ollama_blob(it).empty(); }

bool is_zip(const Suspect& it) { return it.head().starts_with(common::zip_magic); }
bool is_tar(const Suspect& it) {
  return it.head().find(common::tar_magic, common::tar_magic_offset) == common::tar_magic_offset;
}
bool is_gzip(const Suspect& it) { return it.head().starts_with("\x1f\x8b\x08"); }

bool is_other_archive(const Suspect& it) {
  constexpr auto magics = std::to_array<std::string_view>(
      {"BZh", "\xfd\x37zXZ", "\x28\xb5\x2f\xfd", "7z\xbc\xaf", "Rar!\x1a"});
  return std::ranges::any_of(magics, [&](auto magic) { return it.head().starts_with(magic); });
}

std::string members(const Suspect& it) {
  try {
    const std::vector<std::string> names = it.member_names();
    return ". It holds " + (names.empty() ? "no file" : sdk::quoted_list(names, 20));
  } catch (const sdk::Error& error) {
    if (error.kind != ZT_ERROR_MALFORMED && error.kind != ZT_ERROR_UNSUPPORTED) {
      throw;
    }
    return ". But " + error.cause;
  }
}

struct Sign {
  zt_suspicion least;  // it holds under this suspicion, and under any that is stronger
  bool tells_of_folder;
  bool (*matches)(const Suspect&);
  std::string_view text;
  std::string (*ending)(const Suspect&) = nullptr;
};

constexpr zt_suspicion always = ZT_SUSPICION_SIDE_FILE;
constexpr zt_suspicion refused = ZT_SUSPICION_REFUSED;
constexpr zt_suspicion unclaimed = ZT_SUSPICION_UNCLAIMED;

constexpr std::string_view zeros =
    "it starts with zeros where its header should be, as a write or a download that did not finish "
    "leaves it; fetch or save it again";
constexpr std::string_view unpacked =
    "it is part of a torch.save file that was unpacked; such a file is a zip archive and is read "
    "as it is, so name the file as it was downloaded";

// The first that matches counts.
constexpr auto signs = std::to_array<Sign>({
    {always, true, is_lfs_pointer,
     "it is a Git LFS pointer, not the file itself; fetch the real one with 'git lfs pull'"},
    {always, true, is_web_page,
     "it is an HTML page, not the file itself; download that (on a model hub, the link with "
     "/resolve/ in place of /blob/), signing in if the page asks for it"},
    {always, false, is_blank, zeros},
    {refused, true, is_unpacked_torch_file, unpacked},
    {refused, false, is_empty,
     "the file is empty, as after a download that failed; fetch it again"},
    {refused, true, is_tensorflow,
     "it is part of a TensorFlow checkpoint, which cannot be read; load it in TensorFlow, and save "
     "the weights as .npz or .safetensors"},
    {unclaimed, true, is_orbax,
     "it is part of an Orbax checkpoint, which cannot be read; restore it with Orbax, and save the "
     "weights as .npz, .safetensors or with flax.serialization"},
    {refused, true, is_piece,
     "it is one piece of a file that was cut up; join the pieces in order first, as with:",
     joining_command},
    {refused, true, is_torch_export,
     "it is a program from torch.export, which cannot be read; load it with torch.export.load, and "
     "save its state_dict with torch.save"},
    {unclaimed, false, is_unpacked_storage, unpacked},
    {unclaimed, true, is_before_gguf,
     "it is a model in GGML's older format, from before GGUF, which cannot be read; get the model "
     "as a GGUF, or convert it with convert_llama_ggml_to_gguf.py of llama.cpp"},
    {unclaimed, true, is_ollama_manifest,
     "it is an Ollama manifest, which only names the model's files; convert", ollama_blob},
    {unclaimed, true, is_zip, "it is a zip archive, and no checkpoint itself; unpack it first",
     members},
    {unclaimed, true, is_tar, "it is a tar archive, and no checkpoint itself; unpack it first",
     members},
    {unclaimed, true, is_gzip, "it is compressed with gzip; unpack it first"},
    {unclaimed, true, is_other_archive,
     "it is compressed with bzip2, xz, zstd, 7-Zip or RAR; unpack it first"},
    {unclaimed, false, starts_with_zeros, zeros},
});

// A file that cannot be read as a sign needs it does not have that sign.
std::string try_sign(const Sign& sign, const Suspect& suspect) {
  try {
    return sign.matches(suspect)
               ? sdk::concat(sign.text, sign.ending != nullptr ? sign.ending(suspect) : "")
               : "";
  } catch (const sdk::Error& error) {
    if (error.kind == ZT_ERROR_CANCELLED) {
      throw;
    }
    return {};
  }
}

std::string recognize_file(const sdk::Job& job, const sdk::Input& input, zt_suspicion suspicion) {
  // A remote side file costs a request, which only one of a pointer's size is worth.
  constexpr std::uint64_t shortest_pointer = 120;
  constexpr std::uint64_t longest_pointer = 150;
  const std::uint64_t length = input.file.length();
  if (suspicion == always && !input.file.url().starts_with("file:") &&
      (length < shortest_pointer || length > longest_pointer)) {
    return {};
  }
  const Suspect suspect(job, input);
  for (const Sign& sign : signs) {
    if (std::string what = sign.least <= suspicion ? try_sign(sign, suspect) : ""; !what.empty()) {
      return what;
    }
  }
  return {};
}

std::string recognize_folder(const sdk::Job& job, const sdk::Folder& folder) {
  constexpr std::size_t most_files = 64;
  std::vector<std::pair<std::string, Suspect>> files;
  for (const std::string& name : folder.list()) {
    if (const sdk::File file =
            name.ends_with('/') || files.size() == most_files ? sdk::File() : folder.find(name)) {
      files.emplace_back(name, Suspect(job, {folder, name, file}));
    }
  }
  for (const Sign& sign : signs) {
    for (const auto& [name, suspect] : files) {
      if (const std::string what = sign.tells_of_folder ? try_sign(sign, suspect) : "";
          !what.empty()) {
        return sdk::concat("it holds no checkpoint, but '", name, "': ", what);
      }
    }
  }
  return {};
}

}  // namespace

std::string recognize(const sdk::Job& job, const sdk::Input& input, zt_suspicion suspicion) {
  if (input.file) {
    return recognize_file(job, input, suspicion);
  }
  return suspicion == unclaimed ? recognize_folder(job, input.folder) : "";
}

}  // namespace zt::downloads
