lh_present_layers(below core/base core/wire core/host core/transport core/engine bdp capture)
lh_layer(advisors USES ${below} LIBRARIES PkgConfig::jansson SOURCES findings/catalogue.c findings/evidence.c findings/finding.c)

# Each of these adds its sources to lh_advisors.
lh_add_folders(rules apps analysis runs replay tune doctor perftest)
