target_sources(lh_tools PRIVATE guest_clock.c lab.c scripts.c)

# The scripts are compiled into the program, so that the lab works wherever the program is.
include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
foreach(script boot cache.sh init link listening messages.sh network.sh outage start story wan)
    cmake_path(GET script STEM stem)
    lh_embed(lh_tools lh_lab_${stem} scripts/${script})
endforeach()
