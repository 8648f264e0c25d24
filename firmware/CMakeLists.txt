# add_subdirectory(path/to/firmware tines), then target_link_libraries(your_target PRIVATE tines::tines).
# tines::flash is the flash store and tines::serial the serial link.
# Set TINES_SYNC, TINES_KEYS or any TINES_MAX_ first, and it reaches both the library and your code.
cmake_minimum_required(VERSION 3.13)
project(tines VERSION 1.1.0 LANGUAGES C)

option(TINES_SYNC "Include the optional sync frames" ON)
option(TINES_KEYS "Include signatures, fleet time, private mail and the radio" OFF)

file(GLOB sources CONFIGURE_DEPENDS core/*.c)
add_library(tines STATIC ${sources})
add_library(tines::tines ALIAS tines)
target_include_directories(tines PUBLIC include)
target_compile_features(tines PUBLIC c_std_99)
target_compile_options(tines PRIVATE
    "$<$<OR:$<C_COMPILER_ID:GNU>,$<C_COMPILER_ID:Clang>>:-ffunction-sections;-fdata-sections>")
target_compile_definitions(tines PUBLIC TINES_SYNC=$<BOOL:${TINES_SYNC}>)

if(TINES_KEYS)
    # The crypto is fetched into TINES_CRYPTO, unless TINES_CRYPTO_FROM lists folders that hold copies of your own.
    if(NOT TINES_CRYPTO)
        set(TINES_CRYPTO ${CMAKE_CURRENT_BINARY_DIR}/crypto)
    endif()
    find_package(Python3 REQUIRED COMPONENTS Interpreter)
    execute_process(RESULT_VARIABLE failed
        COMMAND ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/crypto/fetch.py ${TINES_CRYPTO} ${TINES_CRYPTO_FROM})
    if(failed)
        message(FATAL_ERROR "TINES_KEYS needs the sources of Monocypher and LibTomCrypt: see the error above")
    endif()
    file(GLOB sources CONFIGURE_DEPENDS crypto/*.c keys/*.c post/*.c radio/*.c)
    target_sources(tines PRIVATE ${sources})
    target_include_directories(tines SYSTEM PRIVATE ${TINES_CRYPTO})
    target_include_directories(tines PUBLIC keys post radio)
    target_compile_definitions(tines PUBLIC TINES_KEYS=1)
    # GCC at -Os also gets the options of small.txt, as README.md explains.
    if(CMAKE_C_COMPILER_ID STREQUAL GNU AND (CMAKE_BUILD_TYPE STREQUAL MinSizeRel OR CMAKE_C_FLAGS MATCHES -Os))
        file(STRINGS small.txt small)
        target_compile_options(tines PRIVATE ${small})
        target_link_options(tines INTERFACE -flto-partition=one)
    endif()
endif()

foreach(capacity PEERS TABLE OUTBOX REASSEMBLIES EVENTS INTAKE MEMBERS RADIO_PEERS)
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
