lh_layer(transport USES base wire host LIBRARIES PkgConfig::verbs
         SOURCES transport.c verbs/verbs.c verbs/group.c verbs/data.c verbs/cm.c verbs/partition.c verbs/port_limits.c)

# This adds its sources to lh_transport.
add_subdirectory(sim)
