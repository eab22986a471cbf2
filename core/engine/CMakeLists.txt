lh_present_layers(below core/base core/wire core/host core/transport)
lh_layer(engine USES ${below} LIBRARIES PkgConfig::jansson PkgConfig::sodium Threads::Threads SOURCES run.c)
