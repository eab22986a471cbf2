lh_layer(bdp USES base wire SOURCES loss.c model.c needs.c network.c pace.c recommend.c ways.c)
