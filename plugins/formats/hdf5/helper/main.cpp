// hdf5-helper answers the plugin's requests about one file. It makes every call of libhdf5, so
// that a damaged file can crash or hang only this process.
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "hdf5/helper/attributes.hpp"
#include "hdf5/helper/connection.hpp"
#include "hdf5/helper/dataset.hpp"
#include "hdf5/helper/group.hpp"
#include "hdf5/helper/input_file.hpp"
#include "hdf5/serialization.hpp"

namespace zt::hdf5::helper {
namespace {

volatile std::sig_atomic_t parent_id = 0;

void exit_if_orphaned(int /*signal*/) {
  if (::getppid() != parent_id) {
    std::_Exit(EXIT_FAILURE);
  }
}

// The kernel also signals when only the thread that started this process ends, so SIGKILL would
// be too much.
void exit_with_parent(pid_t parent) {
  parent_id = parent;
  std::signal(SIGUSR1, exit_if_orphaned);
  ::prctl(PR_SET_PDEATHSIG, SIGUSR1);
  exit_if_orphaned(0);
}

ObjectInfo describe_object(hid_t object, ResourceLimits& limits) {
  ObjectInfo info{.attributes = read_attributes(object, limits)};
  const H5I_type_t type = H5Iget_type(object);
  if (type == H5I_DATASET) {
    info.kind = ObjectKind::Dataset;
    info.dataset = describe_dataset(object);
  } else if (type == H5I_GROUP) {
    info.kind = ObjectKind::Group;
  } else if (type == H5I_DATATYPE) {
    info.kind = ObjectKind::NamedType;
  }
  return info;
}

std::string locate_chunks(InputFile& file, const LocateChunks& request) {
  const hid_t dataset = file.open(request.object);
  std::vector<ChunkLocation> locations;
  locations.reserve(request.origins.size());
  for (const Numbers& numbers : request.origins) {
    const std::vector<hsize_t> origin(numbers.begin(), numbers.end());
    locations.push_back(file.locate_chunk(dataset, origin.data()));
  }
  return std::string(sdk::as_text(std::as_bytes(std::span(locations))));
}

std::string reply_to(const Message& request, InputFile& file, ResourceLimits& limits) {
  limits.start_step();
  switch (request.kind) {
    case MessageKind::DescribeObject:
      return encode(
          describe_object(file.open(decode<DescribeObject>(request.body).object), limits));
    case MessageKind::ListGroup:
      return encode(list_group(file.open(decode<ListGroup>(request.body).object), limits));
    case MessageKind::CountChunks:
      return encode(count_chunks(file.open(decode<CountChunks>(request.body).object)));
    case MessageKind::LocateChunks:
      return locate_chunks(file, decode<LocateChunks>(request.body));
    case MessageKind::ReadBox: {
      const auto box = decode<ReadBox>(request.body);
      limits.start_step(box.decoded_bytes);
      return read_box(file.open(box.object), box);
    }
    default:
      sdk::fail(ZT_ERROR_PLUGIN, "hdf5-helper is of another version than its plugin");
  }
}

[[noreturn]] void serve() {
  const auto input = decode<OpenFile>(receive_message().body);
  ResourceLimits limits(input);
  // Static, so that a failure is reported without closing a damaged file first.
  static InputFile file(input.length, limits);
  send_message(MessageKind::Reply, encode(file.root()));
  while (true) {
    send_message(MessageKind::Reply, reply_to(receive_message(), file, limits));
  }
}

[[noreturn]] void report_failure(MessageKind kind, std::string_view cause = {}) {
  send_message(kind, cause);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace
}  // namespace zt::hdf5::helper

int main(int argc, char** argv) {
  using namespace zt::hdf5::helper;
  if (argc != 2) {
    std::fputs("hdf5-helper is part of ztconvert's hdf5 plugin, which starts it\n", stderr);
    return 2;
  }
  // No core dump. Unlike RLIMIT_CORE, this also holds where dumps are piped to a crash reporter.
  ::prctl(PR_SET_DUMPABLE, 0);
  exit_with_parent(static_cast<pid_t>(std::strtol(argv[1], nullptr, 10)));
  try {
    serve();
  } catch (const zt::sdk::Error& error) {
    report_failure(zt::hdf5::MessageKind::Failure, error.cause);
  } catch (const std::exception&) {
    report_failure(zt::hdf5::MessageKind::OutOfMemory);
  }
}
