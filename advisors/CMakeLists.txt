lh_layer(advisors USES engine bdp capture preload LIBRARIES PkgConfig::jansson SOURCES findings/catalogue.c findings/evidence.c findings/finding.c)

# Each of these adds its sources to lh_advisors.
add_subdirectory(diagnosis)
add_subdirectory(rules)
add_subdirectory(apps)
add_subdirectory(analysis)
add_subdirectory(runs)
add_subdirectory(replay)
add_subdirectory(tune)
add_subdirectory(doctor)
add_subdirectory(perftest)
add_subdirectory(watch)
add_subdirectory(history)
