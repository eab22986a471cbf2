lh_layer(bdp USES base wire SOURCES load.c loss.c model.c needs.c network.c pace.c plan.c recommend.c spread.c ways.c
    walk/path.c walk/senders.c walk/walk.c)
