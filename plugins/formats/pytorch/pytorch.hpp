// What PyTorch writes: torch.save's files, alone or in sets, and distributed checkpoints.
#pragma once

#include "common/pickle/flatten.hpp"
#include "zt/sdk/sink.hpp"

namespace zt::pytorch {

inline constexpr std::string_view default_name = "pytorch_model.bin";
// A member of the zip form that torch.load passes over: the attributes that the pickle lacks.
inline constexpr std::string_view attributes_member = "ztconvert.json";

// The keys of the format's entry in the origin record. A tensor's hint is its file's number.
namespace hint {
inline constexpr const char* files = "files";          // their names in a folder
inline constexpr const char* index = "index";          // its name
inline constexpr const char* structure = "structure";  // see pickle::Contents
}  // namespace hint

sdk::Provider provider();
sdk::Provider distcp_provider();
sdk::Sink sink();

// ".metadata", or a rank's own "__0.metadata".
bool is_distcp_metadata(std::string_view name);

// Empty where the folder cannot be listed.
std::vector<std::string> names_in_folder(const sdk::Folder& folder, std::string_view name = {});

// rank_files.cpp: a file of DTensors for each rank, NAME_world_size_W_rank_R.pt.

// Gives whole tensors. False, having done nothing, unless the input is such a set or one of it.
bool open_rank_files(const sdk::Job& job, const sdk::Input& input, const sdk::Catalog& catalog);

// parallel.cpp: the layouts of training runs that do not record how their files fit together.

// Whether the folder has such a layout in its subfolders.
bool holds_parallel_run(const sdk::Folder& folder);
// Refuses DeepSpeed's ZeRO-3, and a folder of slices. Gives the path of the model in a folder that
// has only the one rank's subfolder; else nothing.
std::string check_parallel_layout(const sdk::Input& input);
// Declares the other slices as lost, if the file is one.
void declare_other_slices(const sdk::Input& input, const sdk::File& file, std::string_view name,
                          const sdk::Catalog& catalog);

// pickle_writer.cpp

// The pickle of a dict of the tensors, whose storages have their positions in `tensors` as keys.
// It has the containers of `structure`, and takes from `attributes` the values that this places.
std::string pickle_state(const sdk::Job& job, const sdk::Model& model,
                         std::span<const std::size_t> tensors, const sdk::Value& structure,
                         sdk::Value::Entries& attributes);

}  // namespace zt::pytorch
