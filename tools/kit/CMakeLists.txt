file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(zt_kit STATIC ${sources})
target_include_directories(zt_kit PUBLIC ..)
target_link_libraries(zt_kit PUBLIC zt::zt)
