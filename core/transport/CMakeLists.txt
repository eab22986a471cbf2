lh_present_layers(below core/base core/wire core/host)
lh_layer(transport USES ${below} LIBRARIES PkgConfig::verbs SOURCES transport.c)

# This adds its sources to lh_transport.
lh_add_folders(sim)
