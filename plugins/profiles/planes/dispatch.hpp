// Chooses an instruction set at run time for portable loops, which the compiler vectorizes.
#pragma once

namespace zt::planes {

#ifdef __x86_64__

template <auto Loop, class... Arguments>
[[gnu::target("avx2,bmi,bmi2"), gnu::flatten]] auto run_with_avx2(Arguments... arguments) {
  return Loop(arguments...);
}

template <auto Loop, class... Arguments>
[[gnu::target("avx512bw,avx512vl,bmi,bmi2"), gnu::flatten]] auto run_with_avx512(
    Arguments... arguments) {
  return Loop(arguments...);
}

#endif

// Calls `Loop`, compiled for wide vectors and three-operand shifts if this processor has them.
template <auto Loop, class... Arguments>
auto dispatch(Arguments... arguments) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl")) {
    return run_with_avx512<Loop>(arguments...);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    return run_with_avx2<Loop>(arguments...);
  }
#endif
  return Loop(arguments...);
}

}  // namespace zt::planes
