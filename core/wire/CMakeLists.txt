lh_layer(wire USES base SOURCES limit.c opcode.c overhead.c path.c status.c timers.c)
