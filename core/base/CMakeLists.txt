lh_layer(base SOURCES append.c clock.c error.c histogram.c hostlist.c option.c output_file.c shell.c suggest.c
              text_file.c units_format.c units_parse.c)
