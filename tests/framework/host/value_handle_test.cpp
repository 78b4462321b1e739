// How long the handle of a value lives.
#include "base/context.hpp"
#include "bridge/services.hpp"
#include "support/testing.hpp"
#include "zt/sdk/value.hpp"

namespace zt::testing {
namespace {

TEST_CASE("a copy of a handle outlives the original, whether that was lent or given") {
  sdk::detail::host_table = bridge::host_services();
  auto lent = std::make_unique<zt_value>(zt_value{"lent"});
  const sdk::Value of_lent = sdk::Value::copy_of(lent.get());
  lent.reset();
  CHECK(of_lent.as_text() == "lent");

  sdk::Value given = sdk::Value::text("given");
  const sdk::Value copy = given;
  CHECK(bridge::take(given.give()) == Value("given"));
  given = of_lent;
  CHECK(copy.as_text() == "given");
  CHECK(given.as_text() == "lent");
}

TEST_CASE("threads copy and release one handle") {
  sdk::detail::host_table = bridge::host_services();
  const sdk::Value shared = sdk::Value::text("shared");
  parallel_for({.threads = 4}, 4, [&](std::size_t /*thread*/) {
    const std::vector<sdk::Value> copies(10'000, shared);
  });
  CHECK(shared.get()->owners == 1);
}

}  // namespace
}  // namespace zt::testing
