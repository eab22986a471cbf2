include(${PROJECT_SOURCE_DIR}/cmake/embed.cmake)

target_sources(lh_tools PRIVATE
    character.c value.c wording.c axis.c plot.c
    terminal.c text.c text_blocks.c text_plot.c
    markup.c matrix.c html.c html_plot.c
    csv.c prometheus.c
    saved.c report.c figures.c trend.c history.c compare.c)
lh_embed(lh_tools lh_report_css report.css)
lh_embed(lh_tools lh_report_js report.js)
