lh_layer(wire USES base SOURCES dcqcn.c limit.c opcode.c overhead.c path.c path_options.c status.c timers.c)
