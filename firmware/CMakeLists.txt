# add_subdirectory(path/to/firmware tines), then target_link_libraries(your_target PRIVATE tines::tines).
# tines::flash is the flash store and tines::serial the serial link.
# Set TINES_SYNC or any TINES_MAX_ first, and it reaches both the library and your code.
cmake_minimum_required(VERSION 3.13)
project(tines VERSION 1.0.0 LANGUAGES C)

option(TINES_SYNC "Include the optional sync frames" ON)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(tines STATIC ${sources})
add_library(tines::tines ALIAS tines)
target_include_directories(tines PUBLIC include)
target_compile_features(tines PUBLIC c_std_99)
target_compile_options(tines PRIVATE
    "$<$<OR:$<C_COMPILER_ID:GNU>,$<C_COMPILER_ID:Clang>>:-ffunction-sections;-fdata-sections>")
target_compile_definitions(tines PUBLIC TINES_SYNC=$<BOOL:${TINES_SYNC}>)

foreach(capacity PEERS TABLE OUTBOX REASSEMBLIES EVENTS INTAKE)
    if(DEFINED TINES_MAX_${capacity})
        target_compile_definitions(tines PUBLIC TINES_MAX_${capacity}=${TINES_MAX_${capacity}})
    endif()
endforeach()

foreach(part flash serial)
    file(GLOB sources CONFIGURE_DEPENDS ${part}/*.c)
    add_library(tines_${part} STATIC EXCLUDE_FROM_ALL ${sources})
    add_library(tines::${part} ALIAS tines_${part})
    target_include_directories(tines_${part} PUBLIC ${part})
    target_link_libraries(tines_${part} PUBLIC tines)
endforeach()
