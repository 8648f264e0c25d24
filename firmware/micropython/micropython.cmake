# The user C module, for ports that build with CMake: USER_C_MODULES=/path/to/this/file
get_filename_component(tines_dir ${CMAKE_CURRENT_LIST_DIR} DIRECTORY)
file(GLOB tines_sources
    ${CMAKE_CURRENT_LIST_DIR}/binding/*.c ${tines_dir}/core/*.c ${tines_dir}/flash/*.c ${tines_dir}/serial/*.c)
list(FILTER tines_sources EXCLUDE REGEX "native_libc")
add_library(usermod_tines INTERFACE)
target_sources(usermod_tines INTERFACE ${tines_sources})
target_include_directories(usermod_tines INTERFACE ${tines_dir}/include ${tines_dir}/flash ${tines_dir}/serial)
target_link_libraries(usermod INTERFACE usermod_tines)
