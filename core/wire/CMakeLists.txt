lh_layer(wire USES base SOURCES limit.c opcode.c overhead.c path.c timers.c)
