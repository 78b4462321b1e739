// The checks of a store, on the files and in the folders that the vendor names by URL.
#include <random>

#include "base/context.hpp"
#include "base/text.hpp"
#include "bridge/services.hpp"
#include "kit/tool/entries.hpp"
#include "kit/tool/fenced.hpp"
#include "kit/tool/report.hpp"
#include "kit/tool/samples.hpp"
#include "kit/tool/self_test/trial.hpp"
#include "kit/tool/steps.hpp"
#include "store/url.hpp"

namespace zt::kit {
namespace {

using bridge::str;
using Object = std::shared_ptr<const zt_object>;
using Upload = std::shared_ptr<const zt_upload>;

constexpr std::uint64_t longest_read = 1U << 20;
constexpr std::uint64_t longest_part = 64U << 20;

// Calls a store's slots on names in one folder, and removes what it wrote there.
class Client {
 public:
  Client(const zt_store& store, const zt_job& job, std::string folder, std::string_view query)
      : store_(store), job_(job), folder_(std::move(folder)), query_(query) {}
  ~Client() {
    for (const std::string& name : written_) {
      if (store_.remove != nullptr) {
        bridge::error_api.release(store_.remove(store_.self, &job_, str(url_of(name))));
      }
    }
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  const zt_store& slots() const { return store_; }

  Object open(const std::string& name, MutableByteSpan head) const {
    const zt_object* object = nullptr;
    bridge::check(
        store_.open(store_.self, &job_, str(url_of(name)), head.data(), head.size(), &object));
    if (object == nullptr || bridge::read_struct(object).read == nullptr) {
      finding("`open` gave no object, or one without `read`");
    }
    return bridge::own(object);
  }
  Object open(const std::string& name) const { return open(name, Fenced(1, {}).bytes()); }

  bool exists(const std::string& name) const {
    return !catch_error(ErrorKind::NotFound, [&] { open(name); });
  }

  zt_put_result put(const std::string& name, std::string_view bytes,
                    zt_put_condition condition = ZT_PUT_ALWAYS, std::string_view version = {}) {
    zt_put_result result = ZT_PUT_UNKNOWN;
    written_.insert(name);
    bridge::check(store_.put(store_.self, &job_, str(url_of(name)), str(bytes), condition,
                             str(version), &result));
    return result;
  }

  Upload create(const std::string& name) {
    const zt_upload* given = nullptr;
    written_.insert(name);
    bridge::check(store_.create(store_.self, &job_, str(url_of(name)), 0, &given));
    Upload upload = given != nullptr ? bridge::own(given) : nullptr;
    if (!upload || upload->part_length == nullptr || upload->send == nullptr ||
        upload->publish == nullptr) {
      finding("`create` gave no upload, or one that lacks a slot");
    }
    return upload;
  }

  // By whichever slot there is. `bytes` is shorter than a part, or is sent in parts.
  void write(const std::string& name, std::string_view bytes) {
    if (store_.put != nullptr) {
      put(name, bytes);
    } else {
      const Upload upload = create(name);
      publish(*upload, send(*upload, bytes), true);
    }
  }

  // The last part first. Gives what `publish` takes.
  static std::string_view send(const zt_upload& upload, std::string_view bytes) {
    if (bytes.size() < upload.part_length(upload.self, 0)) {
      return bytes;
    }
    std::vector<std::string_view> parts;
    for (; !bytes.empty(); bytes.remove_prefix(parts.back().size())) {
      parts.push_back(bytes.substr(
          0, std::max<std::uint64_t>(upload.part_length(upload.self, parts.size()), 1)));
    }
    for (std::size_t i = parts.size(); i-- > 0;) {
      bridge::check(upload.send(upload.self, i, str(parts[i])));
    }
    return {};
  }
  static void publish(const zt_upload& upload, std::string_view whole, bool replace) {
    bridge::check(upload.publish(upload.self, str(whole), replace));
  }

  std::vector<std::string> list(const std::string& name) const {
    zt_value* out = nullptr;
    bridge::check(store_.list(store_.self, &job_, str(url_of(name)), &out));
    std::vector<std::string> names = texts_of(bridge::take(out));
    std::ranges::sort(names);
    return names;
  }

  void remove(const std::string& name) const {
    bridge::check(store_.remove(store_.self, &job_, str(url_of(name))));
  }

 private:
  std::string url_of(const std::string& name) const {
    return folder_ + percent_encode(name) + query_;
  }

  zt_store store_;
  const zt_job& job_;
  std::string folder_;
  std::string query_;
  std::set<std::string> written_;
};

std::string read(const zt_object& object, std::uint64_t offset, std::size_t length) {
  const Fenced buffer(length, std::byte{0xa5});
  if (length != 0) {
    bridge::check(object.read(object.self, offset, buffer.bytes().data(), length));
  }
  return std::string(as_text(buffer.bytes()));
}

void expect_content(const Client& client, const std::string& name, std::string_view bytes) {
  const Object object = client.open(name);
  if (object->length != bytes.size()) {
    finding("'{}' has a length of {}, not {}", name, object->length, bytes.size());
  }
  expect_bytes(fmt::format("the content of '{}'", name), read(*object, 0, bytes.size()), bytes);
}

void check_reading(const Client& client, const std::string& name) {
  const Object object = client.open(name);
  const std::string start = read(*object, 0, std::min(object->length, longest_read));
  for (const std::size_t length : {1, 4096, 100'000}) {
    const Fenced head(length, std::byte{0x5a});
    client.open(name, head.bytes());
    expect_bytes(fmt::format("a head of {} bytes", length),
                 as_text(head.bytes()).substr(0, start.size()), start.substr(0, length));
  }
  expect_ranges(as_bytes(start), 1, [&](std::uint64_t offset, MutableByteSpan out) {
    std::ranges::copy(as_bytes(read(*object, offset, out.size())), out.begin());
  });
}

void check_round_trips(Client& client) {
  for (const auto& [name, length] :
       {std::pair("empty", 0), {"a b+%20\u00e9", 1}, {"deep/er/file", 70'001}}) {
    const std::string bytes = noise(length, 1);
    report(Tag::Input, fmt::format("'{}' of {} bytes", name, length));
    client.write(name, bytes);
    expect_content(client, name, bytes);
    check_reading(client, name);
  }
}

void check_replacing(Client& client) {
  const std::string old = noise(5000, 1);
  client.write("replaced", old);
  const Object object = client.open("replaced");
  client.write("replaced", noise(5000, 2));
  expect_content(client, "replaced", noise(5000, 2));
  if (object->etag.size != 0 &&
      bridge::view(object->etag) == bridge::view(client.open("replaced")->etag)) {
    finding("the etag stayed the same when the content changed");
  }
  catch_error(ErrorKind::Io, [&] {
    expect_bytes("a file that was replaced after `open`", read(*object, 4000, 1000),
                 old.substr(4000));
  });
}

void check_conditions(Client& client) {
  const auto expect = [&](std::string_view bytes, zt_put_condition condition,
                          const std::string& version, std::string_view after) {
    const zt_put_result result = client.put("root", bytes, condition, version);
    if (result != ZT_PUT_UNKNOWN && (result == ZT_PUT_DONE) != (bytes == after)) {
      finding("a put {} gave {}", bytes, result == ZT_PUT_DONE ? "DONE" : "CONFLICT");
    }
    expect_content(client, "root", after);
  };
  expect("where no file is", ZT_PUT_IF_ABSENT, "", "where no file is");
  expect("only if absent, over a file", ZT_PUT_IF_ABSENT, "", "where no file is");
  const std::string version(bridge::view(client.open("root")->etag));
  expect("on the current version", ZT_PUT_IF_VERSION, version, "on the current version");
  expect("on an old version", ZT_PUT_IF_VERSION, version, "on the current version");
}

void check_uploads(Client& client) {
  Upload upload = client.create("parts");
  const std::uint64_t part = upload->part_length(upload->self, 0);
  const std::string bytes = noise(part <= longest_part ? part + (part / 2) + 1 : 1000, 3);
  const std::string_view whole = Client::send(*upload, bytes);
  if (client.exists("parts")) {
    finding("an upload can be seen before `publish`");
  }
  Client::publish(*upload, whole, false);
  expect_content(client, "parts", bytes);

  upload = client.create("parts");
  if (!catch_error(ErrorKind::Conflict,
                   [&] { Client::publish(*upload, Client::send(*upload, "other"), false); })) {
    finding("`publish` without `replace` is no CONFLICT over an existing file");
  }
  upload = client.create("abandoned");
  Client::send(*upload, bytes);
  upload = nullptr;
  if (client.exists("abandoned") || client.open("parts")->length != bytes.size()) {
    finding("an upload that was not published left or changed a file");
  }
}

void check_listing(Client& client) {
  client.write("listed/a b", "1");
  client.write("listed/sub/c", "2");
  client.write("listed too", "3");
  if (const auto names = client.list("listed/"); names != std::vector<std::string>{"a b", "sub/"}) {
    finding("a folder with 'a b' and 'sub/c' is listed as ({}), not (a b, sub/)", join(names, 8));
  }
}

void check_removing(Client& client) {
  client.write("removed", "1");
  client.remove("removed");
  client.remove("removed");
  if (client.exists("removed")) {
    finding("a file is still there after `remove`");
  }
}

void check_url(const zt_store& store, const zt_job& job, const std::string& url) {
  const UrlParts parts = split_url(url);
  const std::string whole =
      url.substr(0, url.size() - parts.query.size()) + (parts.path.empty() ? "/" : "");
  const std::string name = percent_decode(whole.substr(whole.rfind('/') + 1));
  // It writes only in a new folder of its own.
  const std::string own = fmt::format("ztconvert-check-{:08x}", std::random_device()());
  Client client(store, job,
                name.empty() ? whole + own + "/" : whole.substr(0, whole.rfind('/') + 1),
                parts.query);
  const auto step = [&](std::string_view what, bool applies,
                        const std::function<void(Client&)>& body) {
    if (applies) {
      check(fmt::format("{}: {}", without_secrets(url), what), [&] { body(client); });
    }
  };
  step("a missing file", true, [&](const Client& c) {
    if (c.exists(own)) {
      finding("`open` of a file that is not there must fail with NOT_FOUND");
    }
  });
  step("reading", !name.empty(), [&](const Client& c) { check_reading(c, name); });
  const bool writes = name.empty() && (store.put != nullptr || store.create != nullptr);
  step("reading", name.empty() && !writes, [](const Client&) { throw Skip{"name a file's URL"}; });
  step("round trips", writes, check_round_trips);
  step("replacing", writes, check_replacing);
  step("conditional puts", writes && store.put != nullptr, check_conditions);
  step("uploads", writes && store.create != nullptr, check_uploads);
  step("listing", writes && store.list != nullptr, check_listing);
  step("removing", writes && store.remove != nullptr, check_removing);
}

}  // namespace

void check_store(const Subject& subject, const std::string& scheme) {
  const Context context = subject.open();
  const Entry& entry = require_entry(context.plugins, PluginKind::Store, scheme);
  const auto urls =
      filtered(subject.urls, [&](const std::string& url) { return scheme_of(url) == scheme; });
  if (urls.empty()) {
    check(scheme + "://", [] {
      throw Skip{"name the URL of a file to read, or of a folder to write in, after the plugin"};
    });
  }
  Options given = subject.options;
  const zt_job job{
      context, {resolve_options(entry.options, take_options(given, scheme + "."), "the store")}};
  for (const std::string& url : urls) {
    check_url(entry.load<zt_store>(), job, url);
  }
}

}  // namespace zt::kit
