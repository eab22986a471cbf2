lh_layer(tools USES advisors SOURCES cli/document.c)
target_link_libraries(lh_tools PUBLIC PkgConfig::jansson)
target_compile_definitions(lh_tools PUBLIC LH_VERSION="${PROJECT_VERSION}")

# Each of these adds its sources to lh_tools.
lh_add_folders(cli report bdp analyze replay measure serve tune doctor explain lab)
