find_package(hwy CONFIG REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_package(xtensor CONFIG REQUIRED)

onnxrun_module(ops -O3 LIBRARIES hwy::hwy re2::re2 PNG::PNG JPEG::JPEG)
target_link_libraries(onnxrun_ops PRIVATE xtensor)
# Nothing reads the IEEE flags, and keeping them exact would stop loops with a branch vectorising.
target_compile_options(onnxrun_ops PRIVATE -fno-trapping-math)
target_compile_definitions(onnxrun_ops PRIVATE
  # On x86 each vector loop is compiled for the baseline, AVX2 and AVX-512: more would gain little.
  # Some keep vectors in arrays, which SVE and RVV do not allow.
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE|HWY_RVV)")
set_source_files_properties(build_info.cc PROPERTIES
  COMPILE_DEFINITIONS "ONNXRUN_VERSION=\"${PROJECT_VERSION}\"")
# xtensor's expressions are slow to compile.
set_source_files_properties(ml/optimizers.cc PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
# Vectorised by hand: the compiler would only take longer.
set_source_files_properties(resize/rows_simd.cc PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)
# GCC interleaves independent instructions on x86 only if it is asked to.
set_source_files_properties(support/vector_math_simd.cc PROPERTIES
  COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns;-fsched-pressure>")
# Highway reads each of these once for every instruction set.
file(GLOB vectorised */*_simd.cc)
set_source_files_properties(${vectorised} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
